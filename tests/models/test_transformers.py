"""Tiny random models of the transformers library, under each config that people quantize with."""

import tempfile
from pathlib import Path

import pytest
import torch
from examined import examine, first_cut, wrong

import quantfuzz
from quantfuzz.generators.build import building
from quantfuzz.oracle.calling import joined

pytest.importorskip("torchao")
pytest.importorskip("transformers")

from transformers_zoo import FORMS, a_step_off, doubled, quantized, spoiled, tiny

LAYERS = {
    "encoder": ["encoder.layer.0.attention.output.dense", "encoder.layer.0.intermediate.dense"],
    "decoder": ["model.layers.0.self_attn.v_proj", "model.layers.0.mlp.down_proj"],
}
QUICK = {"llvm": "0"}


@pytest.fixture(autouse=True)
def keeps_the_engine(monkeypatch):
    monkeypatch.setattr(torch.backends.quantized, "engine", torch.backends.quantized.engine)


def subject(kind, config, dtype="float32"):
    model, inputs = tiny(kind)
    return quantized(model, config, getattr(torch, dtype)), joined((), inputs)


def in_turn(every=1):
    """The quick tests have `every` so many forms on one kind of model. The rest are slow."""
    return [
        pytest.param(kind, *form, marks=pytest.mark.slow if (at + turn) % 2 or at % every else ())
        for at, form in enumerate(FORMS)
        for turn, kind in enumerate(LAYERS, at // 2)
    ]


@pytest.mark.parametrize(("kind", "config", "dtype"), in_turn(every=3))
def test_qrelax_passes(kind, config, dtype):
    result = examine(*subject(kind, config, dtype), "qrelax", options=QUICK)
    assert result.verdict.name == "pass", result.verdict
    assert "floats in" not in str(result.verdict)


@pytest.mark.parametrize(("kind", "config", "dtype"), in_turn())
def test_a_wrong_layer_is_named_and_no_other(kind, config, dtype):
    model, inputs = subject(kind, config, dtype)
    for path, spoil in zip(LAYERS[kind], (doubled, a_step_off), strict=True):
        result = examine(model, inputs, spoiled(path, spoil))
        assert wrong(result) == [path]
    require_same_layer(first_cut(result), model.get_submodule(path), dtype)


@pytest.mark.parametrize("has_vnni", [False, True])
def test_a_wrong_layer_is_named_on_either_of_torchaos_integer_paths(has_vnni, monkeypatch):
    monkeypatch.setattr("torchao.kernel.intmm._cpu_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr("torchao.kernel.intmm._cpu_is_vnni_supported", lambda: has_vnni)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # the same kernel on any CPU
    test_a_wrong_layer_is_named_and_no_other("encoder", "token_int8", "float32")


def require_same_layer(case, layer, dtype):
    """The case that is cut out of a wrong layer has its scheme, and computes what it does."""
    [node], [item] = case.graph.nodes, case.graph.inputs
    assert (node.op, case.graph.precision) == ("linear", dtype)
    x = torch.tensor(item.samples.values[0]).to(getattr(torch, dtype))
    with tempfile.TemporaryDirectory() as folder, building(case, Path(folder)) as build:
        build.run(build.script.build)
        with torch.no_grad():
            got, right = build.model(*build.inputs[0]), layer(x).float()
    assert (got - right).norm() < 0.1 * right.norm()


def test_a_finding_names_the_group_in_steps_of_the_weight():
    path = LAYERS["encoder"][0]
    verdict = examine(*subject("encoder", "int4"), spoiled(path, a_step_off)).verdict
    assert "channel 3 is as if group 1 (weights 32 to 63) were off by +1 weight steps" in str(
        verdict
    )


@pytest.mark.slow
def test_the_onnx_route_takes_keywords_and_tells_of_widened_weights():
    pytest.importorskip("onnxruntime")
    model, inputs = tiny("encoder")
    verdict = quantfuzz.check(quantized(model, "int4"), "onnxruntime", inputs)
    assert verdict.name == "pass", verdict
    assert "7 of 7 quantized weights are floats in the ONNX file" in str(verdict)


@pytest.mark.slow
def test_a_saved_program_that_returns_a_model_output(cli):
    model, inputs = tiny("encoder")
    program = torch.export.export(quantized(model, "int4"), (), inputs)
    torch.export.save(program, cli.folder / "bert.pt2")
    result = cli("check", "bert.pt2", "--option", "llvm=0")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "encoder.layer.0.attention.output.dense" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert "Warning" not in result.stderr
