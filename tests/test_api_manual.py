import re
import subprocess
import sys

from labeler.services.accounts import tokens
from tests.support.factories import picture
from tests.support.processes import CHECKOUT


def test_the_manuals_script_goes_from_a_folder_to_a_verdict(server, admin, tmp_path):
    for number in range(40):
        folder = tmp_path / "frames" / ("aligned", "not_aligned")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"clip{number}_frame_0.jpg").write_bytes(picture(number, (64, 48)))
    (tmp_path / "new.jpg").write_bytes(picture(101, (64, 48)))
    script = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs" / "api.md").read_text(), re.DOTALL)[1]
    arguments = [server.url, tokens.create(user=admin, name="Tests")[1], tmp_path / "frames", tmp_path / "new.jpg"]

    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)

    assert done.stdout == "not_aligned\n", done.stderr
