"""The fuzz test, when things go wrong."""

import json
import re
import signal
import subprocess
import time
from xml.etree import ElementTree

import psutil
import pytest

pytestmark = pytest.mark.slow

UNRULY = """
converter = "unruly:convert"
ops = ["tanh", "relu"]
flows = "native"
roundtrips = "none"
engine = "qnnpack"
max-nodes = 1
"""


def test_a_segfault_in_both_shards_is_one_finding_that_replays(project):
    project.settings(UNRULY + 'option = {how = "segfault", text = "a \'b\' $c"}\ncases = 16')
    status, output = project.pytest("-n", "2", "--junitxml=junit.xml")
    assert (status, "2 failed, 1 skipped" in output) == (1, True), output
    summary = re.split(r"=+ quantfuzz =+", output)[1]
    assert summary.count("NEW ") == 1

    [seed] = re.findall(r"--quantfuzz-seed (\d+) -n 2", summary)
    recorded = ElementTree.parse(project.folder / "junit.xml").findall(
        ".//*[@name='quantfuzz_seed']"
    )
    assert [element.get("value") for element in recorded] == [seed, seed]

    [command] = re.findall(".*quantfuzz replay .*", summary)
    replayed = subprocess.run(command, shell=True, cwd=project.folder, capture_output=True)
    assert (replayed.returncode, b"crash in stage lower" in replayed.stdout) == (1, True)

    # The findings of that run are still there, and are not this one's.
    status, output = project.pytest("-n", "2", "-k", "1of2", "--quantfuzz-converter=gone.py:f")
    assert (status, "gone.py does not exist" in output, "NEW" in output) == (1, True, False)


def test_a_run_that_checked_nothing_fails(project):
    project.settings(UNRULY + 'option = "how=decline"\ncases = 2')
    status, output = project.pytest()
    assert (status, "no case was conclusive" in output) == (1, True), output


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_pytest_stops_the_run(project, stop):
    project.settings(UNRULY + 'option = {how = "hang", note = "pids"}')
    note = project.folder / "pids"
    with project.start() as run:
        while not note.exists():
            assert run.poll() is None
            time.sleep(0.1)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        run.communicate(timeout=60)
    _, alive = psutil.wait_procs(family, timeout=30)
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []
    [summary] = project.folder.glob("quantfuzz-out/*/summary.json")
    assert json.loads(summary.read_text())["interrupted"]


def test_each_worker_has_its_own_shard_when_all_run_every_test(project):
    project.settings(UNRULY + 'option = "how=raise"\ncases = 4\nreduce = 0\nseed = 1')
    status, output = project.pytest("--dist", "each", "--tx", "2*popen")
    assert (status, "2 failed" in output, "8 cases" in output) == (1, True, True), output
    summaries = sorted(project.folder.glob("quantfuzz-out/*/summary.json"))
    assert [json.loads(file.read_text())["shard"] for file in summaries] == [[1, 2], [2, 2]]
