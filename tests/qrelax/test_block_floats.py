"""MXFP4, MXFP8 and NVFP4 from torchao, in the oracle and in qrelax."""

import pytest
import torch
import torchao.prototype.mx_formats.inference_workflow as mx
from judged import judge, noise, oracle_of
from torch import nn
from torchao.quantization import quantize_

import qrelax
import quantfuzz
from quantfuzz.backends import qrelax as via_qrelax
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.schemes import BLOCK_FORMATS
from quantfuzz.generators.strategies import draw

FLOAT4, FLOAT8 = torch.float4_e2m1fn_x2, torch.float8_e4m3fn


def layer(elements, scaling="RCEIL"):
    torch.manual_seed(0)
    how = mx.KernelPreference.EMULATED, mx.ScaleCalculationMode[scaling]
    model = nn.Sequential(nn.Linear(64, 16)).bfloat16().requires_grad_(False)
    quantize_(model, mx.MXDynamicActivationMXWeightConfig(32, elements, elements, *how))
    return model


@pytest.mark.parametrize("scaling", ["RCEIL", "FLOOR"])
@pytest.mark.parametrize("elements", [FLOAT4, FLOAT8, torch.float8_e5m2])
def test_the_trace_computes_what_torchao_does_and_qrelax_agrees(elements, scaling):
    model, samples = layer(elements, scaling), [x.bfloat16() for x in noise(3, 64)]
    oracle = oracle_of(model, samples)
    assert [y.astype("f").tolist() for [y] in oracle.expected] == [
        model(x).tolist() for x in samples
    ]
    assert oracle.reference_bug is None
    verdict = quantfuzz.check(model, "qrelax", (samples[0],), options={"llvm": "0"})
    assert verdict.name == "pass", verdict


@pytest.mark.parametrize("elements", [FLOAT4, FLOAT8])
def test_activations_that_are_left_unrounded_are_a_mismatch(elements):
    model, samples = layer(elements), [x.bfloat16() for x in noise(3, 64)]
    oracle, (weight, bias) = oracle_of(model, samples), model.parameters()
    plain = [nn.functional.linear(x, weight.dequantize(x.dtype), bias) for x in samples]
    outputs = [[y.float().numpy().astype(oracle.expected[0][0].dtype)] for y in plain]
    assert judge(oracle, outputs, "strict").mismatch


def test_a_format_that_cannot_be_exported_is_declined_and_no_bug_of_pytorchs():
    case = draw(make_domain(["linear"], None, [], max_nodes=1, schemes=["nvfp4"]), 0)[0]
    verdict = quantfuzz.check(case, lambda job: job.exported_program())
    assert (verdict.name, "torchao's prototypes" in verdict.explanation) == ("unsupported", True)


def test_4_bit_weights_stay_packed_in_the_module():
    text = qrelax.from_pytorch(layer(FLOAT4), (torch.ones(3, 64).bfloat16(),)).script()
    assert 'R.Tensor((16, 32), dtype="int32")' in text


@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_a_drawn_case_passes_and_a_doubled_result_does_not(name):
    def doubling(job):
        run = via_qrelax.convert(job)
        return lambda *arrays: [2 * y for y in run(*arrays)]

    cases = draw(make_domain(["linear"], None, [], max_nodes=1, schemes=[name]), 0)
    case = next(x for x in cases if len(x.graph.nodes[0].parameters["weight"].values) > 1)
    assert quantfuzz.check(case, "qrelax", options={"llvm": "0"}).name == "pass"
    assert quantfuzz.check(case, doubling, options={"llvm": "0"}).name == "mismatch"
