"""A converter that dies costs one case."""

from pathlib import Path

import pytest
from builders import chain, node, noise

from quantfuzz.campaign import worker
from quantfuzz.settings import Settings

UNRULY = f"{Path(__file__).parents[1]}/support/unruly.py:convert"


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
    verdict = in_worker(worker.check, chain(node("tanh"), samples=noise(3)), settings)
    assert (verdict.name, verdict.stage, verdict.symptom) == (name, "lower", symptom)
    assert in_worker(worker.check, chain(node("relu"), samples=noise(3)), settings).name == "pass"
