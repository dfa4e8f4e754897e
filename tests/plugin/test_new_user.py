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


@pytest.fixture
def scripts(tmp_path):
    """Of an environment that has the wheel, and borrows the dependencies but not the checkout."""
    source, home = tmp_path / "source", tmp_path / "venv"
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


def test_find_a_bug_accept_it_and_fix_it(scripts, tmp_path):
    (project := tmp_path / "project").mkdir()
    write_files("start.md", project)
    environment = {key: x for key, x in os.environ.items() if not key.startswith("PYT")}
    environment["PATH"] = f"{scripts}{os.pathsep}{os.environ['PATH']}"

    def shell(command):
        return subprocess.run(
            command, shell=True, cwd=project, env=environment, capture_output=True, text=True
        )

    imported = shell("python -c 'import quantfuzz; print(quantfuzz.__file__)'").stdout
    assert Path(imported).is_relative_to(scripts.parent)

    fuzz = "python -m pytest -n 2 -v --quantfuzz-cases 16 --quantfuzz-seed 1"
    found = shell(fuzz)
    assert found.returncode == 1, found.stdout + found.stderr
    assert "1 skipped" in found.stdout
    assert len(set(re.findall(r"\[(gw\d)\].*test_fuzz", found.stdout))) == 2
    one, two = (json.loads(x.read_text()) for x in project.glob("quantfuzz-out/*/summary.json"))
    assert one["seed"] == two["seed"] == 1
    assert (one["ops"], one["pinned"]) != (two["ops"], two["pinned"])
    [_, summary] = re.split(r"=+ quantfuzz =+", found.stdout)
    assert "mine:convert on cpu: 32 cases" in summary
    assert summary.count("NEW    mine:convert: add with alpha") == 1
    assert re.search(r"quantfuzz replay quantfuzz-out/\S+ --converter=mine.py:convert\n", summary)

    [accept] = re.findall("quantfuzz accept .*", summary)
    assert shell(accept).returncode == 0
    green = shell(f"{fuzz} -k 'corpus or {one['shard'][0] if one['findings'] else 2}of2'")
    assert green.returncode == 0, green.stdout
    assert "1 passed, 1 xfailed" in green.stdout
    assert "known  mine:convert: add" in green.stdout

    mine = project / "mine.py"
    mine.write_text(mine.read_text().replace("x + y", "x + alpha * y"))
    fixed = shell("python -m pytest -k corpus")
    assert fixed.returncode == 1
    [entry] = (project / "corpus").iterdir()
    [promised] = re.findall("corpus/ID: .*", (ROOT / "docs/start.md").read_text())
    assert promised.replace("ID", entry.name) in fixed.stdout
