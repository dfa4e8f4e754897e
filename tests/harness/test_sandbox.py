"""A converter that dies costs one case, and the machine's failures are not the converter's."""

import os
import signal
import time
from pathlib import Path

import psutil
import pytest
from builders import chain, node, noise

from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Settings
from quantfuzz.triage import isolated
from quantfuzz.workers.pool import Pool

UNRULY = f"{Path(__file__).parents[1]}/support/unruly.py:convert"
TANH = chain(node("tanh"), samples=noise(3))


@pytest.mark.parametrize(
    ("how", "name", "symptom"),
    [
        ("raise", "crash", "NotImplementedError in convert"),
        ("segfault", "crash", "SIGSEGV"),
        ("exit", "crash", "exit 0"),
        ("memory", "crash", "memory"),
        ("hang", "timeout", "timeout"),
    ],
)
def test_the_stage_is_known_and_the_next_case_runs(in_worker, how, name, symptom):
    settings = Settings(UNRULY, {"how": how}, timeout=3 if how == "hang" else 60, memory=1500)
    verdict = in_worker(isolated.check, chain(node("tanh"), samples=noise(3)), settings)
    assert (verdict.name, verdict.stage, verdict.symptom) == (name, "lower", symptom)
    assert in_worker(isolated.check, chain(node("relu"), samples=noise(3)), settings).name == "pass"


def test_a_destructor_that_aborts_is_the_converters_crash(in_worker):
    verdict = in_worker(isolated.check, TANH, Settings(UNRULY, {"how": "destructor"}))
    assert (verdict.name, verdict.stage, verdict.symptom) == ("crash", "release", "SIGABRT")


def test_a_crash_has_the_converters_output_and_its_causes(in_worker):
    verdict = in_worker(isolated.check, TANH, Settings(UNRULY, {"how": "chatty"}))
    for part in ("lowering failed", "caused by KeyError", "about to lower", "log of the compiler"):
        assert part in verdict.explanation
    assert "torchvision" not in verdict.explanation


@pytest.mark.parametrize(("how", "message"), [("full", "No space left"), ("busy", "GPU is busy")])
def test_a_machine_that_is_out_of_room_is_a_broken_set_up(in_worker, how, message):
    with pytest.raises(SetupError, match=message):
        in_worker(isolated.check, TANH, Settings(UNRULY, {"how": how}))


def test_a_rare_hang_is_a_timeout(tmp_path):
    settings = Settings(UNRULY, {"how": "stall", "mark": str(tmp_path / "mark")}, timeout=2)
    with Pool(1) as pool:
        verdict = pool.submit(isolated.check, TANH, settings).result()
    assert (verdict.name, verdict.stage) == ("timeout", "lower")


def test_time_spent_suspended_is_not_counted(pool, in_worker):
    settings = Settings(UNRULY, {"how": "share"}, timeout=5)
    in_worker(isolated.profile, settings)
    worker = psutil.Process(in_worker(os.getpid))
    future = pool.submit(isolated.check, TANH, settings)
    while len(worker.children(recursive=True)) < 3:
        assert not future.done()
        time.sleep(0.02)
    worker.send_signal(signal.SIGSTOP)
    time.sleep(6)
    worker.send_signal(signal.SIGCONT)
    assert future.result().name == "pass"


def test_memory_that_forks_share_counts_once(in_worker):
    settings = Settings(UNRULY, {"how": "share"}, memory=1500)
    assert in_worker(isolated.check, TANH, settings).name == "pass"


def test_a_slow_leak_is_not_pinned_on_the_last_case(in_worker):
    settings = Settings(UNRULY, {"how": "leak"}, memory=1500)
    verdicts = [in_worker(isolated.check, TANH, settings) for _ in range(6)]
    assert {verdict.name for verdict in verdicts} == {"pass"}
    assert any("leaks" in verdict.remark for verdict in verdicts)
