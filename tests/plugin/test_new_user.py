"""docs/start.md, followed in an empty repository with the wheel installed."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from manual import ROOT, write_files

SOURCES = ("quantfuzz", "qrelax", "oracle", "generators", "corpus")
FUZZ = "python -m pytest -n 2 -v --quantfuzz-cases 16 --quantfuzz-seed 1"


def install(folder):
    """An environment that has the wheel, and borrows the dependencies but not the checkout."""
    source, home = folder / "source", folder / "venv"
    for name in SOURCES:  # building writes to the folder that it builds
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    venv.create(home, symlinks=True)
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-index"]
    subprocess.run(
        [*pip, "wheel", *offline, "--no-build-isolation", "-w", home, source], check=True
    )
    subprocess.run([*pip, "--python", home, "install", *offline, *home.glob("*.whl")], check=True)
    shutil.rmtree(source)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin"


class User:
    def __init__(self, folder):
        self.scripts, self.project = install(folder), folder / "project"
        self.project.mkdir()
        write_files("start.md", self.project)
        self.first = self.shell(FUZZ)
        self.summary = re.split(r"=+ quantfuzz =+", self.first.stdout)[-1]
        files = sorted(self.project.glob("quantfuzz-out/*/summary.json"))
        self.shards = [json.loads(file.read_text()) for file in files]

    def shell(self, command):
        environment = {key: x for key, x in os.environ.items() if not key.startswith("PYT")}
        environment["PATH"] = f"{self.scripts}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            command, shell=True, cwd=self.project, env=environment, capture_output=True, text=True
        )


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_two_workers_find_the_bug_once(user):
    imported = user.shell("python -c 'import quantfuzz; print(quantfuzz.__file__)'").stdout
    assert Path(imported).is_relative_to(user.scripts.parent)
    assert user.first.returncode == 1, user.first.stdout + user.first.stderr
    assert "1 skipped" in user.first.stdout
    assert len(set(re.findall(r"\[(gw\d)\].*test_fuzz", user.first.stdout))) == 2
    one, two = user.shards
    assert one["seed"] == two["seed"] == 1
    assert (one["ops"], one["pinned"]) != (two["ops"], two["pinned"])
    assert "mine:convert on cpu: 32 cases" in user.summary
    assert re.findall("NEW +(.*) \\(", user.summary) == [
        "mine:convert: add with alpha (decomposed): wrong values"
    ]
    assert re.search(r" quantfuzz replay quantfuzz-out/\S+ --converter=mine.py:", user.summary)


@pytest.mark.slow
def test_accept_the_bug_and_fix_it(user):
    replay, accept = re.findall("quantfuzz (?:replay|accept) .*", user.summary)
    assert user.shell(replay).returncode == 1
    assert user.shell(accept).returncode == 0
    green = user.shell(FUZZ)
    assert (green.returncode, "2 passed, 1 xfailed" in green.stdout) == (0, True), green.stdout
    assert "avoided  mine:convert: add" in green.stdout

    mine = user.project / "mine.py"
    mine.write_text(mine.read_text().replace("x + y", "x + alpha * y"))
    fixed = user.shell("python -m pytest -k corpus")
    [entry] = user.project.glob("corpus/*/entry.json")
    [promised] = re.findall("corpus/ID: .*", (ROOT / "docs/start.md").read_text())
    assert fixed.returncode == 1
    assert promised.replace("ID", entry.parent.name) in fixed.stdout

    entry.write_text(entry.read_text().replace('"open"', '"fixed"'))
    assert "1 passed" in user.shell("python -m pytest -k corpus").stdout
