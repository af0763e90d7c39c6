"""`make test-deployment`: the product as it is shipped, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.processes import CHECKOUT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def dependencies(package, extras, seen):
    """Those that pip would install with it, as the tests' own environment has them."""
    for wanted in map(Requirement, package.requires or ()):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and wanted not in seen:
            seen.add(wanted)
            yield (found := metadata.distribution(wanted.name))
            yield from dependencies(found, wanted.extras, seen)


def install(source, folder, extras=()):
    """The variables of a new virtual environment that holds Plumbline, what it declares, and nothing else.

    The dependencies are several gigabytes, so they are linked and not fetched again.
    """
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", folder / "bin" / "python", "install", "--no-deps", source], check=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    [plumbline] = metadata.distributions(name="plumbline", path=[str(site)])
    for package in dependencies(plumbline, extras, set()):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).is_symlink():  # Packages may share a folder.
                (site / top).symlink_to(package.locate_file(top))
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(tmp_path):
    """A repository of the checkout as it stands, committed or not, without what git ignores."""
    repository = tmp_path / "plumbline.git"
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    git = [
        "git",
        "--git-dir",
        repository,
        "--work-tree",
        ".",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@localhost",
    ]
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--message", "The checkout"]):
        subprocess.run([*git, *step], cwd=CHECKOUT, check=True)
    return f"git+{repository.as_uri()}"


@pytest.fixture(params=["wheel", "git_url"])
def installed_env(request, tmp_path):
    return install(request.getfixturevalue(request.param), tmp_path / "venv")


@pytest.fixture
def team_env(wheel, tmp_path):
    return install(wheel, tmp_path / "venv", extras=["team"])


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
