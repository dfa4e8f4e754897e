"""Workers on a GPU. stand_in.c is the driver, under TVM's real CUDA runtime."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import chain, node, noise

from quantfuzz.core.settings import Settings
from quantfuzz.triage import isolated

TANH, RELU = (chain(node(op), samples=noise(3)) for op in ("tanh", "relu"))

SCRIPT = """
import json, os, sys
from quantfuzz import Case
from quantfuzz.triage import isolated
from quantfuzz.workers.pool import Pool
from quantfuzz.core.settings import Settings

with Pool(1) as pool:
    for path in sys.argv[1:]:
        settings = Settings("qrelax", target="cuda")
        verdict = pool.submit(isolated.check, Case.load(path), settings).result()
        print(json.dumps([verdict.name, verdict.stage, verdict.explanation]))
"""


def test_a_poisoned_process_costs_one_case(in_worker):
    settings = Settings(f"{Path(__file__).with_name('poisoned.py')}:convert", target="cuda")
    names = [in_worker(isolated.check, case, settings).name for case in (RELU, TANH, RELU)]
    assert names == ["pass", "crash", "pass"]


@pytest.mark.slow
def test_an_illegal_access_costs_one_case_on_the_workers_own_card(stand_in, tmp_path):
    TANH.save(tmp_path / "tanh.json")
    RELU.save(tmp_path / "relu.json")
    variables = {"STAND_IN_LOG": "log", "STAND_IN_FAULT": "tanh", "PYTEST_XDIST_WORKER": "gw3"}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, "tanh.json", "relu.json"],
        cwd=tmp_path,
        env={**os.environ, **stand_in, **variables},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    faulty, later = map(json.loads, result.stdout.splitlines())
    assert faulty[:2] == ["crash", "run"]
    assert "illegal memory access" in faulty[2]
    assert later[:2] == ["mismatch", "run"]  # it ran, though these kernels do nothing
    events = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    launchers = {(pid, device) for kind, pid, device in events if kind == "launch"}
    assert [device for _, device in launchers] == ["1", "1"]
    # CUDA started in the two sandboxes, and in no process that forks.
    assert {pid for kind, pid, _ in events if kind == "start"} == {pid for pid, _ in launchers}
    assert {kind for kind, _, _ in events} == {"start", "cubin", "launch"}
