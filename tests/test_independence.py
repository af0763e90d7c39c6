"""The benchmarks build on tests/support, so the tests must not build on the benchmarks."""

import re
from pathlib import Path

IMPORTED_OR_RUN = re.compile(r"""(from|import) benchmarks\b|["'/]benchmarks["'/]|["']benchmarks\.(?!md)""")


def test_no_test_imports_or_runs_a_benchmark():
    # test_layout.py names the folder only to count its files.
    files = set(Path(__file__).parent.rglob("*.py")) - {Path(__file__), Path(__file__).with_name("test_layout.py")}
    assert files
    assert [file.name for file in files if IMPORTED_OR_RUN.search(file.read_text())] == []
