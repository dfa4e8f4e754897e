"""These need a real card."""

import pytest
from builders import chain, node, noise

import quantfuzz
from quantfuzz.core.settings import Settings
from quantfuzz.triage import isolated

WEIGHT = noise(4, 3, 3, 3, samples=1)[0]
CASES = {
    "tanh": chain(node("tanh"), samples=noise(64)),  # which fast math gets wrong
    "softmax": chain(node("softmax", dim=1), samples=noise(3, 40)),
    "conv2d": chain(
        node("conv2d", weight=WEIGHT / 8, weight_scale=0.01), samples=noise(1, 3, 6, 6)
    ),
}


@pytest.fixture(scope="module")
def target(pool):
    """Asked in a sandbox, since other tests give this process the emulated card for good."""
    verdict = pool.submit(isolated.check, CASES["tanh"], Settings("qrelax", target="cuda")).result()
    if verdict.name == "compiled":
        pytest.skip(f"it needs a GPU: {verdict.explanation}")
    return "cuda"


@pytest.mark.parametrize("name", CASES)
def test_the_cases_can_pass(name):
    assert quantfuzz.check(CASES[name], options={"llvm": "0"}).name == "pass"


@pytest.mark.parametrize("options", [{}, {"llvm": "0", "schedule": "simple"}])
@pytest.mark.parametrize("name", CASES)
def test_passes(name, options, target, in_worker):
    settings = Settings("qrelax", options, target)
    assert in_worker(isolated.check, CASES[name], settings).name == "pass"


@pytest.mark.slow
def test_a_campaign(target, cli):
    result = cli.run("--target", target, "--option", "schedule=simple", "--cases", 300)
    assert result.returncode == 0, result.stdout
    assert result.summary["verdicts"]["pass"] >= 150


def test_a_bundle(target, cli):
    assert cli("bundle", "b", "--cases", 8, "--seed", 1, "--ops", "tanh,add").returncode == 0
    assert cli.python("b/run.py").returncode == 0
    assert cli("judge", "b").returncode == 0
