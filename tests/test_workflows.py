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

from quantfuzz.backends import built_in
from quantfuzz.core.environment import requirements

FILES = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("docs/workflows/*.yml")])
WORKFLOWS = {str(file.relative_to(ROOT)): yaml.safe_load(file.read_text()) for file in FILES}
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
JOBS = [job for flow in WORKFLOWS.values() for job in flow["jobs"].values()]
STEPS = [step for job in JOBS for step in job["steps"]]
SCRIPTS = {step["run"] for step in STEPS if "run" in step}
OWN_SCRIPTS = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]


def bash(script, folder, **variables):
    """As a runner does."""
    files = {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "step-summary"}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **files, **variables}
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_finds_nothing(tmp_path):
    """It reads no action's steps, so those are given to it as a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    flow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (file := tmp_path / "action-steps.yml").write_text(yaml.safe_dump(flow))
    result = subprocess.run(["actionlint", *FILES, file], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_they_only_read_and_put_no_outside_text_in_a_script():
    assert len(WORKFLOWS) == 4
    for flow in WORKFLOWS.values():
        assert flow["permissions"] == {"contents": "read"}
        assert all("permissions" not in job for job in flow["jobs"].values())
    assert [script for script in (*SCRIPTS, *OWN_SCRIPTS) if "${{" in script] == []
    checkouts = [step for step in STEPS if "checkout" in step.get("uses", "")]
    assert {step["with"]["persist-credentials"] for step in checkouts} == {False}


def test_every_other_command_installs_or_names_tests_that_exist():
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    options = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]
    markers = [marker.partition(":")[0] for marker in options["markers"]]
    known = {"tox", "pytest -n auto", *(f"pytest -n auto -m {marker}" for marker in markers)}
    known |= {f"tox -e {section.removeprefix('testenv:')}" for section in tox}
    others = {
        script for script in SCRIPTS if not re.match("quantfuzz replay$|pip install ", script)
    }
    assert others <= known


def test_our_nightly_has_every_built_in_converter():
    matrix = WORKFLOWS[".github/workflows/nightly.yml"]["jobs"]["fuzz"]["strategy"]["matrix"]
    assert {*matrix["converter"], *(x["converter"] for x in matrix["include"])} == set(built_in())


@pytest.mark.parametrize("converter", [*built_in(), "$(touch ran).py:convert"])
@pytest.mark.parametrize("place", ["input", "flags", "pyproject"])
def test_the_action_installs_its_own_checkout_with_the_converters_packages(
    converter, place, tmp_path
):
    named = {"CONVERTER": converter * (place == "input"), "FLAGS": "--time 1m"}
    if place == "flags":
        named["FLAGS"] += f" --converter {converter.replace(' ', '')}"
    if place == "pyproject":
        (tmp_path / "pyproject.toml").write_text(f"[tool.quantfuzz]\nconverter = '{converter}'")
    no_pip = 'python() { if [ "$1" = -m ]; then echo "$@"; else command python "$@"; fi; }'
    script = f"{no_pip}\n{OWN_SCRIPTS[0]}"
    result = bash(script, tmp_path, **named, PIN="true", GITHUB_ACTION_PATH="/a b")
    assert result.returncode == 0, result.stderr
    extras = re.findall(r"install /a b\[(.*)\]", result.stdout)[-1]
    wanted = [x for extra in extras.split(",") for x in requirements(extra)]
    wanted += [x for extra in ("onnx", "pt2e") for x in requirements(extra)]  # all has these
    needs = built_in()[converter].packages.needs.values() if converter in built_in() else ()
    assert [x for x in needs if x not in f"apache-tvm {wanted} {result.stdout}"] == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_the_action_fails_on_a_bug_until_its_entry_is_committed(tmp_path):
    write_files("start.md", tmp_path)
    _, fuzz, report = OWN_SCRIPTS
    for ops, status in (("add", 1), ("relu", 1), ("add", 0)):
        if status == 0:
            bash("quantfuzz accept quantfuzz-out/findings/add-*", tmp_path)
        shutil.rmtree(tmp_path / "quantfuzz-out", ignore_errors=True)
        flags = f"--seed 7 --cases 16\n--jobs 1 --ops {ops},relu --max-nodes 2 --roundtrips none"
        result = bash(fuzz, tmp_path, CONVERTER="mine.py:convert", FLAGS=flags, CORPUS="corpus")
        assert result.returncode == status, result.stdout + result.stderr
        assert ("An earlier run saw it too" in result.stdout) == (ops == "relu")
        result = bash(report, tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
        assert bool([*tmp_path.glob(".quantfuzz-cache/findings/add-*")]) == bool(status)

    summary = json.loads((tmp_path / "quantfuzz-out/summary.json").read_text())
    assert (summary["converter"], summary["seed"], summary["cases"]) == ("mine:convert", 7, 16)
    assert "mine:convert" in (tmp_path / "step-summary").read_text().replace("\\", "")
    assert ElementTree.parse(tmp_path / "quantfuzz-out/junit.xml").findall(".//testcase")
    assert (tmp_path / "quantfuzz-out/report.html").exists()
    assert (tmp_path / ".quantfuzz-cache/coverage.json").exists()
