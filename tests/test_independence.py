"""The benchmarks build on tests/support, so the tests must not build on the benchmarks."""

import re
from pathlib import Path

IMPORTED_OR_RUN = re.compile(r"""(from|import) benchmarks\b|["']benchmarks[./](?!md)\w""")


def test_no_test_imports_or_runs_a_benchmark():
    files = set(Path(__file__).parent.rglob("*.py")) - {Path(__file__)}
    assert files
    assert [file.name for file in files if IMPORTED_OR_RUN.search(file.read_text())] == []
