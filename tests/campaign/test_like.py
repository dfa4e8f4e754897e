"""`quantfuzz run --like` draws from a user's model."""

import numpy as np
import pytest
from builders import chain, grid, node, noise

from quantfuzz.checking import drawing
from quantfuzz.checking.loading import resolve
from quantfuzz.core.settings import Settings
from quantfuzz.generators.case import Case
from quantfuzz.generators.excerpts import Excerpt
from quantfuzz.generators.strategies import draw

SCALES = {"input": 0.0371, "weight": 0.0313, "output": 0.417}


def layer(weight, samples):
    output = grid(SCALES["output"], 77)
    linear = node("linear", output=output, weight=weight, weight_scale=SCALES["weight"])
    return chain(linear, samples=samples, input_grid=grid(SCALES["input"], 120))


def test_an_excerpt_cannot_tell_weights_or_inputs_from_a_shuffle_of_them():
    weight, samples = noise(19, 23)[0], noise(2, 23)
    shuffled = (np.random.default_rng(1).permutation(x.ravel()) for x in (weight, samples))
    other = layer(next(shuffled).reshape(weight.shape), next(shuffled).reshape(samples.shape))
    assert Excerpt.of(layer(weight, samples)) == Excerpt.of(other)


def test_cases_have_the_models_shapes_and_often_its_scales():
    excerpt = Excerpt.of(layer(noise(19, 23)[0], noise(2, 23)))
    settings = Settings("qrelax", flows=("decomposed",))
    domain = drawing.domain_like((excerpt,), resolve("qrelax"), settings)
    cases = [case for seed in range(4) for case in draw(domain, seed)]
    layers = [x for case in cases for x in case.graph.nodes if x.op == "linear"]
    alike = [x for x in layers if x.parameters["weight"].values.shape == (19, 23)]
    assert len(alike) > len(cases) / 2
    assert len({x.parameters["weight"].values.tobytes() for x in alike}) == len(alike)
    kept = [x.quantization[0].scale == pytest.approx(SCALES["output"]) for x in alike]
    assert 0.3 < np.mean(kept) < 1


@pytest.mark.slow
def test_a_run_like_a_model_finds_the_fault_in_its_layers_and_resumes(cli):
    model, converter = cli.converter("zoo.py:small_resnet"), cli.converter("planted.py:floors_3x3")
    flags = "--like", model, "--converter", converter, "--flows", "native", "--roundtrips", "none"
    result = cli.run(*flags, "--cases", 24, "--reduce", 0)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "different excerpts" in result.stdout
    case = Case.load(cli.folder / "out" / result.findings[0]["path"] / "case.json")
    assert "conv2d" in case.graph.ops
    resumed = cli.run("--resume", "--cases", 28)
    assert (resumed.summary["cases"], "different excerpts" in resumed.stdout) == (28, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("--like", "absent.pt2"), "absent.pt2"), (("--input", "x.npy"), "--like")],
)
def test_a_missing_model_is_named(cli, flags, message):
    result = cli.here("run", *flags)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
