"""Models from other libraries are checked, or the verdict names the library."""

import pytest
import torch
from decoders import in_pytorch

import quantfuzz


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(128, 64), torch.nn.Linear(64, 64)

    def forward(self, x):
        return self.second(self.first(x).relu())


@pytest.fixture
def net():
    torch.manual_seed(0)
    return Net().eval(), (torch.randn(4, 128),)


def doubles(model, number, args):
    return [args[0] * 2]


def test_weights_that_nncf_has_compressed_are_checked(net):
    nncf = pytest.importorskip("nncf")
    model, inputs = net
    model = nncf.compress_weights(model, dataset=nncf.Dataset([inputs[0]]))
    assert quantfuzz.check(model, "onnxruntime", inputs).name == "pass"
    assert quantfuzz.check(model, in_pytorch(doubles), inputs).name == "mismatch"


def test_a_model_of_compressed_tensors_is_checked(net):
    library = pytest.importorskip("compressed_tensors.quantization")
    model, inputs = net
    config = library.QuantizationConfig(
        config_groups={"W8A16": ["Linear"]}, quantization_status="frozen", ignore=["second"]
    )
    library.apply_quantization_config(model, config)
    model.first.weight_scale.data = model.first.weight.abs().amax(1, True).detach() / 127
    assert quantfuzz.check(model, in_pytorch(), inputs).name == "pass"
    assert quantfuzz.check(model, in_pytorch(doubles), inputs).name == "mismatch"


def test_pytorch_is_not_blamed_for_a_model_of_quanto_that_it_cannot_save(net):
    quanto = pytest.importorskip("optimum.quanto")
    model, inputs = net
    quanto.quantize(model, weights=quanto.qint8)
    quanto.freeze(model)
    verdict = quantfuzz.check(model, "onnxruntime", inputs)
    assert (verdict.name, "optimum-quanto" in verdict.explanation) == ("unsupported", True)


def test_the_kernel_of_bitsandbytes_is_named(net):
    library = pytest.importorskip("bitsandbytes")
    model, inputs = net
    layer = library.nn.Linear8bitLt(128, 64, has_fp16_weights=False)
    layer.load_state_dict(model.first.state_dict())
    model.first = layer.to("cpu").eval()
    verdict = quantfuzz.check(model, in_pytorch(), inputs)
    assert verdict.name == "inconclusive"
    assert "bitsandbytes::int8_scaled_mm in first" in verdict.explanation
