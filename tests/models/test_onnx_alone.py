"""An ONNX file with no PyTorch model beside it, in each form of onnxruntime's quantizer."""

import json

import numpy as np
import pytest
import torch
from examined import examine, wrong
from torch import nn

import quantfuzz
from quantfuzz.core.settings import Settings
from quantfuzz.models.opening import load

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
quantization = pytest.importorskip("onnxruntime.quantization")

# Each form, and the operator that computes the first linear layer in it.
FORMS = {
    "QDQ": "MatMul",
    "QOperator": "QLinearMatMul",
    "dynamic": "MatMulInteger",
    "nbits": "MatMulNBits",
}
PLAIN = {"optimize": "false"}  # fused kernels saturate on some CPUs


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.up, self.down = nn.Conv1d(4, 4, 3), nn.Linear(64, 32), nn.Linear(32, 8)

    def forward(self, x):
        return self.down(self.up(self.conv(x).relu()).sigmoid()).softmax(-1)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter(np.random.default_rng(0).normal(size=(8, 1, 4, 66)).astype("float32"))

    def get_next(self):
        return next(({"x": x} for x in self.left), None)


def written(form, folder):
    torch.manual_seed(0)
    plain, path = folder / "float.onnx", folder / "model.onnx"
    example = (torch.randn(1, 4, 66),)
    torch.onnx.export(Network().eval(), example, plain, dynamo=False, input_names=["x"])
    if form == "dynamic":
        quantization.quantize_dynamic(
            plain, path, reduce_range=True, op_types_to_quantize=["MatMul"]
        )
    elif form == "nbits":
        nbits = pytest.importorskip("onnxruntime.quantization.matmul_nbits_quantizer")
        quantizer = nbits.MatMulNBitsQuantizer(onnx.load(plain), block_size=32)
        quantizer.process()
        onnx.save(quantizer.model.model, path)
    else:
        types = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
        quantization.quantize_static(
            plain, path, Samples(), quantization.QuantFormat[form], **types
        )
    assert FORMS[form] in {node.op_type for node in onnx.load(path).graph.node}
    return path


def examined(path, converter):
    subject = load(Settings("onnxruntime", model=str(path)))
    return examine(subject.model, subject.samples[0], converter, options=PLAIN)


@pytest.mark.parametrize("form", FORMS)
def test_every_layer_passes(form, tmp_path):
    result = examined(written(form, tmp_path), "onnxruntime")
    assert result.verdict.name == "pass", result.verdict
    assert {row.verdict for row in result.rows()} == {"pass"}
    assert result.verdict.pinned > 0.9


@quantfuzz.converter
def misreads_a_weight(job):
    """One bit of every byte in the first linear layer's codes."""
    model = onnx.load(job.path("onnx"))
    for tensor in model.graph.initializer:
        codes = onnx.numpy_helper.to_array(tensor)
        if codes.itemsize == 1 and codes.size >= 1024:
            tensor.CopyFrom(onnx.numpy_helper.from_array(codes ^ 4, tensor.name))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options)
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})


@pytest.mark.parametrize("form", FORMS)
def test_a_wrong_layer_is_named_and_no_other(form, tmp_path):
    # In QDQ, the module's product and its bias are a layer each.
    named = wrong(examined(written(form, tmp_path), misreads_a_weight))
    assert named == ["up.mm" if form == "QDQ" else "up"]


@pytest.mark.slow
def test_the_command_needs_only_the_file(cli):
    written("dynamic", cli.folder)
    result = cli.here("check", "model.onnx", "--out", "out")
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads((cli.folder / "out/summary.json").read_text())["verdicts"] == {"pass": 1}
