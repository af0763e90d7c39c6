"""The tree is as docs/architecture.md says."""

import re
import tomllib
from collections import Counter

from tests.support.processes import CHECKOUT

TOPS = ("labeler", "mlworker", "station", "tests", "benchmarks")
MOST_MODULES = 25


def test_no_folder_has_too_many_modules_to_see_at_once():
    sizes = Counter(file.parent.relative_to(CHECKOUT) for top in TOPS for file in (CHECKOUT / top).rglob("*.py"))
    crowded = [folder for folder, size in sizes.items() if size > MOST_MODULES]
    assert {folder.name for folder in crowded} <= {"commands", "migrations"}


def test_the_table_of_features_has_the_order_that_the_import_rules_check():
    features = (CHECKOUT / "docs/architecture.md").read_text().split("\n## ")[1]
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    [layers] = [contract["layers"] for contract in contracts if contract.get("containers") == ["labeler.services"]]
    assert [*re.findall(r"(?m)^\| `(\w+)` \|", features), "listeners"] == layers[::-1]


def test_every_path_and_module_that_the_docs_name_exists():
    text = "\n".join(file.read_text() for file in [*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").rglob("*.md")])
    paths = re.findall(rf"`((?:{'|'.join(TOPS)}|static|templates)/[a-z0-9_/.-]*)`", text)
    modules = [name.replace(".", "/") for name in re.findall(r"\b(benchmarks(?:\.(?!md)[a-z_]+)+)", text)]
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
    assert [name for name in modules if not ((CHECKOUT / name).is_dir() or (CHECKOUT / f"{name}.py").exists())] == []
