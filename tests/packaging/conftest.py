import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.packaging.installs import Install, run
from tests.packaging.pythons import UV, python_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The checkout as it stands, committed or not: as a repository, an sdist and its wheel."""
    folder = tmp_path_factory.mktemp("built")
    repository, clone = folder / "trimtab.git", folder / "clone"
    run("git", "init", "--bare", repository)
    git = ["git", "--git-dir", repository, "--work-tree", ROOT, "-c", "commit.gpgsign=false"]
    git += ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-verify", "--message", "As it stands", cwd=ROOT)
    run("git", "clone", repository, clone)
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=clone)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return SimpleNamespace(wheel=wheel, sdist=sdist, git=f"git+{repository.as_uri()}", clone=clone)


@pytest.fixture(scope="session")
def install_on(built, tmp_path_factory):
    @cache
    def install(version):
        folder = tmp_path_factory.mktemp(f"python{version}-")
        made = Install(python_of(version, folder), folder, built)
        if version == "3.11":
            made.fill_as_the_manual_says()
        else:
            made.fill_with_uv()
        return made

    return install


@pytest.fixture
def core(install_on):
    return install_on("3.13")
