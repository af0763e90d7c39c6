"""A simulation's own process. Its settings make the scratch folder the data folder."""

import json
import os

import django

from labeler.processes.child_process import follow_supervisor


def main() -> None:
    follow_supervisor()
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from labeler.simulation import scratch
    from mlworker.simulation.play import play

    call_command("migrate", verbosity=0, skip_checks=True)
    scenario = scratch.Scenario(**json.loads((settings.DATA_DIR / scratch.SCENARIO).read_text()))
    (settings.DATA_DIR / scratch.RESULT).write_text(json.dumps(play(scratch.copy_project(scenario), scenario)))


if __name__ == "__main__":
    main()
