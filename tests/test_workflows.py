"""The GitHub Actions workflows, ours and the ones to copy. Their commands really run here."""

import configparser
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib
from xml.etree import ElementTree

import pytest
import yaml
from manual import ROOT, write_files

FILES = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("docs/workflows/*.yml")])
WORKFLOWS = {str(file.relative_to(ROOT)): yaml.safe_load(file.read_text()) for file in FILES}
STEPS = [
    (job, step)
    for flow in WORKFLOWS.values()
    for job in flow["jobs"].values()
    for step in job["steps"]
]
SCRIPTS = {
    step["run"]: {**job.get("env", {}), **step.get("env", {})}
    for job, step in STEPS
    if "run" in step
}

# In place of what GitHub would fill in, and of the budgets.
SMALL = {"SEED": "7", "SHARD": "2/4", "CASES": "4", "TIME": "1s"}


def bash(script, folder, **variables):
    """As a runner does."""
    files = {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "step-summary"}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **files, **variables}
    command = ["bash", "-e", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_finds_nothing():
    result = subprocess.run(["actionlint", *FILES], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_they_only_read_and_put_no_outside_text_in_a_script():
    assert len(WORKFLOWS) == 4
    for flow in WORKFLOWS.values():
        assert flow["permissions"] == {"contents": "read"}
        assert all("permissions" not in job for job in flow["jobs"].values())
    assert [script for script in SCRIPTS if "${{" in script] == []
    checkouts = [step for _, step in STEPS if "checkout" in step.get("uses", "")]
    assert {step["with"]["persist-credentials"] for step in checkouts} == {False}


def test_every_other_command_installs_or_names_tests_that_exist():
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    options = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]
    markers = [marker.partition(":")[0] for marker in options["markers"]]
    known = {"tox", "pytest -n auto", *(f"pytest -n auto -m {marker}" for marker in markers)}
    known |= {f"tox -e {section.removeprefix('testenv:')}" for section in tox}
    others = {script for script in SCRIPTS if not re.match("quantfuzz |pip install |seed=", script)}
    assert others <= known


def test_the_seed_is_fresh_and_recorded(tmp_path):
    [script] = [script for script in SCRIPTS if script.startswith("seed=")]
    for wanted in ("", "", "42"):
        assert bash(script, tmp_path, WANTED=wanted).returncode == 0
    assert bash(script, tmp_path, WANTED="1\nother=2").returncode == 2
    seeds = re.findall(r"seed=(\d+)\n", (tmp_path / "output").read_text())
    assert len(set(seeds)) == 3
    assert seeds[-1] == "42"
    assert re.findall(r"\d+", (tmp_path / "step-summary").read_text()) == seeds


@pytest.mark.slow
def test_the_quantfuzz_commands_run(tmp_path):
    write_files("start.md", tmp_path)
    mine, settings = tmp_path / "mine.py", tmp_path / "pyproject.toml"
    mine.write_text(mine.read_text().replace("x + y", "x + alpha * y"))
    settings.write_text(settings.read_text() + 'jobs = 1\nroundtrips = "none"\nmax-nodes = 1\n')
    scripts = [script for script in SCRIPTS if script.startswith("quantfuzz ")]
    assert {script.split()[1] for script in scripts} == {"replay", "run", "report"}
    for script in sorted(scripts, key=lambda script: script.startswith("quantfuzz report")):
        result = bash(script, tmp_path, **{name: SMALL[name] for name in SCRIPTS[script]})
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"

    short, shard = (
        json.loads((tmp_path / "runs" / name / "summary.json").read_text())
        for name in ("short", "shard-2")
    )
    assert (short["converter"], short["seed"], short["cases"]) == ("mine:convert", 7, 4)
    assert (shard["seed"], shard["shard"]) == (7, [2, 4])
    assert "mine:convert" in (tmp_path / "step-summary").read_text().replace("\\", "")
    assert ElementTree.parse(tmp_path / "runs/junit.xml").findall(".//testcase")
    assert (tmp_path / "runs/report.html").exists()
    kept = {step["with"]["path"] for _, step in STEPS if "path" in step.get("with", {})}
    assert [path for path in kept if not (tmp_path / path).exists()] == []
