"""With the float model, a check says whether the quantizer or the quantization is at fault."""

import copy
import json

import networks
import numpy as np
import pytest
import torch
import torch.ao.quantization as tq
import torchao.quantization as ao
import transformers_zoo
import zoo
from examined import compared
from torch import nn
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx


def pair(name, quantize=zoo.fx):
    originals = []

    def keeping(model, inputs):
        originals.append(copy.deepcopy(model))
        return quantize(model, inputs)

    model, inputs = zoo.build(zoo.SMALL[name][0], keeping, zoo.SMALL[name][1])
    return originals[0], model, inputs


@pytest.mark.parametrize("quantize", [zoo.fx, zoo.pt2e], ids=["fx", "pt2e"])
@pytest.mark.parametrize(
    "name", ["small_resnet", "small_mobilenet", "small_inception", "small_encoder"]
)
def test_every_layer_is_matched_through_folds_and_fusions_and_none_is_blamed(name, quantize):
    quality = compared(*pair(name, quantize))
    assert (quality.wrong, quality.unmatched) == ([], [])
    assert min(layer.own_sqnr for layer in quality.layers.values()) > 15


@pytest.mark.parametrize(("config", "dtype"), transformers_zoo.FORMS)
def test_no_config_of_torchao_is_blamed(config, dtype, monkeypatch):
    monkeypatch.setattr(torch.backends.quantized, "engine", torch.backends.quantized.engine)
    original, inputs = transformers_zoo.tiny("decoder")
    original.config.use_cache = False
    model = transformers_zoo.quantized(copy.deepcopy(original), config, getattr(torch, dtype))
    quality = compared(original, model, inputs)
    assert (quality.wrong, quality.unmatched) == ([], [])


def test_a_float_residual_stream_is_cut_into_layers_and_not_blamed():
    original, inputs = transformers_zoo.tiny("encoder", layers=6)
    model = transformers_zoo.with_static_linears(copy.deepcopy(original), inputs)
    quality = compared(original, model, inputs)
    assert (quality.wrong, quality.unmatched) == ([], [])
    assert quality.by_name["encoder.layer.4.output.LayerNorm"].own_sqnr > 100


@pytest.mark.parametrize(
    ("factor", "advice"), [(30, "times what these inputs"), (1 / 8, "It clips")]
)
@pytest.mark.parametrize("name", ["0.0", "2.body.0.0", "2.body.1.0"])
def test_a_spoilt_calibration_costs_the_most_and_is_no_bug(name, factor, advice):
    original, model, inputs = pair("small_resnet")
    model.get_submodule(name).scale *= factor
    quality = compared(original, model, inputs)
    assert (quality.costliest[0], quality.wrong) == (name, [])
    assert min(quality.by_name, key=lambda x: quality.by_name[x].own_sqnr) == name
    assert advice in quality.costly[0][2]
    assert (quality.by_name[name].clipped > 0.05) == (factor < 1)


def changed_weight(layer, change):
    weight, bias = layer.weight(), layer.bias()
    grid = weight.q_per_channel_scales(), weight.q_per_channel_zero_points(), 0, torch.qint8
    layer.set_weight_bias(
        *change(weight.dequantize(), bias, lambda x: torch.quantize_per_channel(x, *grid))
    )


SLIPS = {
    "transposed": lambda w, b, quantize: (quantize(w.mT.contiguous()), b),
    "a tenth smaller": lambda w, b, quantize: (quantize(w * 0.9), b),
    "no bias": lambda w, b, quantize: (quantize(w), None),
    "one channel lost": lambda w, b, quantize: (quantize(w.index_fill(0, torch.tensor(1), 0)), b),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_wrong_quantizer_is_blamed_at_its_layer(slip):
    original, model, inputs = pair("small_resnet")
    changed_weight(model.get_submodule("2.body.1.0"), SLIPS[slip])
    assert compared(original, model, inputs).wrong == ["2.body.1.0"]


def mlp():
    torch.manual_seed(0)
    layers = nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 16)
    return nn.Sequential(*layers).eval(), (torch.randn(8, 64),)


def test_a_row_of_zeros_that_becomes_nan_is_the_quantizers_fault():
    original, inputs = mlp()
    original[2].weight.data[3] = 0
    ao.quantize_(
        model := copy.deepcopy(original), ao.Float8WeightOnlyConfig(set_inductor_config=False)
    )
    if not model(*inputs).isnan().any():
        pytest.skip("this torchao has mended it")
    quality = compared(original, model, inputs)
    assert (quality.wrong[0], "NaN" in quality.faults[0][1]) == ("2", True)


def test_weights_that_a_quantizer_clips_on_purpose_are_no_bug():
    class Clipping(tq.PerChannelMinMaxObserver):
        def forward(self, x):
            super().forward(x * 0.7)
            return x

    original, inputs = mlp()
    weight = Clipping.with_args(dtype=torch.qint8, qscheme=torch.per_channel_symmetric)
    mapping = tq.QConfigMapping().set_global(tq.QConfig(tq.default_observer, weight))
    (model := prepare_fx(copy.deepcopy(original), mapping, inputs))(*inputs)
    quality = compared(original, convert_fx(model), inputs)
    assert (quality.wrong, "weights more bits" in quality.costly[0][2]) == ([], True)


def test_a_factor_that_is_moved_into_the_next_layer_is_no_bug():
    original, inputs = mlp()
    model, factors = copy.deepcopy(original), torch.rand(64) * 0.6 + 0.7
    model[0].weight.data *= factors[:, None]
    model[0].bias.data *= factors
    model[2].weight.data /= factors
    ao.quantize_(model, ao.Int8WeightOnlyConfig(set_inductor_config=False))
    quality = compared(original, model, inputs)
    assert (quality.wrong, "2" in quality.by_name) == ([], True)


MODELS = """
import torch, zoo, networks
def original():
    return zoo.build(lambda shape: networks.resnet(), lambda model, inputs: model, (1, 3, 16, 16))
def on_pixels():
    model, inputs = original()
    return zoo.fx(model, (inputs[0].abs() * 100,)), inputs
"""


def test_a_model_that_is_noise_fails_and_its_report_has_a_chart(cli):
    (cli.folder / "mine.py").write_text(
        f"import sys; sys.path.append({zoo.__file__!r}[:-6])\n{MODELS}"
    )
    converter = ("--converter", cli.converter("planted.py:right"), "--out", "out")
    result = cli("check", "mine.py:on_pixels", "--float", "mine.py:original", *converter)
    assert "at fault: the quantization itself" in result.stdout, result.stdout + result.stderr
    summary = json.loads((cli.folder / "out/summary.json").read_text())
    assert (result.returncode, summary["verdicts"]) == (1, {"pass": 1})
    assert summary["float"]["sqnr"] == summary["layers"][-1]["sqnr"] < 6
    assert summary["layers"][0]["own_sqnr"] < 10
    cli.here("report", "out")
    assert "SQNR against the float model" in (cli.folder / "out/report.html").read_text()


@pytest.mark.slow
def test_a_float_model_with_a_file_that_onnxruntime_has_quantized(cli):
    quantization = pytest.importorskip("onnxruntime.quantization")
    (cli.folder / "mine.py").write_text(
        f"import sys; sys.path.append({zoo.__file__!r}[:-6])\n{MODELS}"
    )
    model, inputs = zoo.build(lambda shape: networks.resnet(), lambda x, inputs: x, (1, 3, 16, 16))
    torch.onnx.export(
        model, inputs, plain := cli.folder / "float.onnx", input_names=["x"], dynamo=False
    )

    class Samples(quantization.CalibrationDataReader):
        left = iter([{"x": np.asarray(inputs[0])}])

        def get_next(self):
            return next(self.left, None)

    quantization.quantize_static(plain, cli.folder / "int8.onnx", Samples(), reduce_range=True)
    result = cli("check", "mine.py:original", "--converted", "int8.onnx")
    assert (result.returncode, "at fault: nothing" in result.stdout) == (0, True), result.stdout
    assert (
        cli("check", "mine.py:original", "--converted", "int8.onnx", "--min-sqnr", 60).returncode
        == 1
    )
