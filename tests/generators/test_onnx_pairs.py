"""The onnx_qdq flow writes the same model in each of the ways that ONNX allows."""

import numpy as np
import pytest
from builders import chain, grid, node, noise

import quantfuzz
from quantfuzz.generators.case import why_not_in_its_flow
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.graph import Observers
from quantfuzz.generators.strategies import draw

onnx = pytest.importorskip("onnx")
reference = pytest.importorskip("onnx.reference")

WEIGHT, BIAS = np.round(noise(3, 4)[0] * 8) / 8, [0.5, -1.0, 0.25]
SIGNED = grid(0.125, 0, dtype="int8")


def file_and_outputs(storage=None, **settings):
    layer = node("linear", output=SIGNED, weight=WEIGHT, bias=BIAS, weight_scale=0.125)
    stored = layer.weight_quantization.replace(storage=storage, int32_bias=True)
    case = chain(
        layer.replace(weight_quantization=stored),
        samples=noise(2, 4),
        input_grid=SIGNED,
        flow="onnx_qdq",
        observers=Observers(**settings),
    )
    files, outputs = [], []

    @quantfuzz.converter(flows=["onnx_qdq"])
    def convert(job):
        files.append(file := onnx.load(job.path("onnx")))
        session, name = reference.ReferenceEvaluator(file), file.graph.input[0].name
        return lambda x: outputs.append(session.run(None, {name: x})) or outputs[-1]

    verdict = quantfuzz.check(case, convert)
    assert verdict.name == "pass", verdict
    return files[0], np.array(outputs)


@pytest.mark.parametrize(
    "form",
    [
        {"omitted_zeros": True},
        {"omitted_zeros": True, "opset": 21},
        {"vector_scales": True},
        {"opset": 23},
        *({"storage": x} for x in ("transposed", "uint8", "coarse_bias")),
    ],
    ids=str,
)
def test_each_form_is_another_file_with_the_same_outputs(form):
    plain, expected = file_and_outputs()
    file, outputs = file_and_outputs(**form)
    assert file != plain
    assert len(np.unique(expected)) > 20
    np.testing.assert_array_equal(outputs, expected)


def test_no_drawn_case_has_a_range_that_onnx_cannot_write():
    domain = make_domain(flows=["onnx_qdq"], schemes=["int16"])
    assert {why_not_in_its_flow(case) for seed in range(3) for case in draw(domain, seed)} == {None}
