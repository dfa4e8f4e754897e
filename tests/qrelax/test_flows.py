"""Models from each of PyTorch's ways to quantize, before and after a round-trip."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
import torch.ao.nn.quantized as nnq
import torch.nn.functional as F
import tvm
from torch import nn
from torch.ao import quantization as tq
from torch.ao.quantization import quantize_fx
from torch.ao.quantization.backend_config import get_tensorrt_backend_config
from tvm import relax
from tvm.relax.dpl import is_const, is_op, wildcard

SHAPE = (2, 3, 6, 6)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant, self.dequant = tq.QuantStub(), tq.DeQuantStub()
        self.stem = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(True))
        self.skip = nnq.FloatFunctional()
        self.drop = nn.Dropout()
        self.head = nn.Linear(12, 5)

    def forward(self, x):
        x = self.quant(x)
        x = F.adaptive_avg_pool2d(self.skip.add(self.stem(x), x), 2)
        return self.dequant(self.head(self.drop(x.reshape(x.size(0), -1))))


def eager(x):
    model = tq.fuse_modules(Net().eval(), ["stem.0", "stem.1", "stem.2"])
    model.qconfig = tq.default_per_channel_qconfig
    tq.prepare(model, inplace=True)(x)
    return tq.convert(model)


def prepared(x, qconfig=tq.default_per_channel_qconfig, **options):
    mapping = tq.QConfigMapping().set_global(qconfig)
    model = quantize_fx.prepare_fx(Net().eval(), mapping, (x,), **options)
    model(x)
    return model


def fx(x):
    return quantize_fx.convert_fx(prepared(x))


def qat(x):
    model = quantize_fx.prepare_qat_fx(Net(), tq.get_default_qat_qconfig_mapping(), (x,))
    model(x)
    return quantize_fx.convert_fx(model.eval())


def reference(x):
    return quantize_fx.convert_to_reference_fx(prepared(x))


def dynamic(x):
    return tq.quantize_dynamic(Net().eval(), {nn.Linear})


def pt2e(x, dynamic_shapes=None):
    pytest.importorskip("torchao")
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    program = torch.export.export(Net().eval(), (x,), dynamic_shapes=dynamic_shapes)
    model = prepare_pt2e(program.module(), quantizer)
    model(x)
    return convert_pt2e(model)


def check(kit, model, x, **options):
    # The outputs span about 1, so this is two or three steps.
    kit.check(model, x, atol=0.03, **options)


def op_names(kit, module):
    return [call.op.name for call in kit.ops(module)]


@pytest.mark.parametrize("flow", [eager, fx, qat, reference, dynamic, pt2e])
def test_weights_as_integers_or_as_floats(kit, flow):
    x = torch.randn(SHAPE)
    model = flow(x)
    kept, floats = (
        kit.convert(model, x, keep_quantized_weight=keep, keep_params_as_input=True)
        for keep in (True, False)
    )
    results = []
    for module, has_int8 in ((kept, True), (floats, False)):
        module, params = relax.frontend.detach_params(module)
        assert module["main"].attrs["num_input"] == 1
        assert any(param.dtype == "int8" for param in params["main"]) == has_int8
        weights = module["main"].params[1:]
        quantized = [call.args[0] for call in kit.ops(module) if call.op.name == "relax.quantize"]
        assert any(weight.same_as(arg) for weight in weights for arg in quantized) != has_int8
        results.append(kit.compile(module)(x, params=params["main"]))
    np.testing.assert_array_equal(*results)
    kit.assert_close(results[0], model(x), atol=0.03)


def test_kept_weights_are_int8_and_biases_int32(kit):
    x = torch.randn(SHAPE)
    model = fx(x)
    _, params = relax.frontend.detach_params(kit.convert(model, x, keep_params_as_input=True))
    assert [param.dtype for param in params["main"]] == ["int8", "int32"] * 2
    conv = model.get_submodule("stem.0")
    weight, bias = (param.numpy() for param in params["main"][:2])
    np.testing.assert_array_equal(weight, conv.weight().int_repr())
    input_scale = getattr(model, model.graph.find_nodes(op="get_attr")[0].target)
    step = conv.weight().q_per_channel_scales() * input_scale
    np.testing.assert_allclose(bias.ravel(), (conv.bias() / step).detach(), atol=0.501, rtol=0)


def test_fx_scales_held_as_attributes_of_a_nested_module(kit):
    class Inner(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("scale", torch.tensor(0.25))
            self.register_buffer("zero_point", torch.tensor(7))

        def forward(self, x):
            return torch.quantize_per_tensor(x * 2, self.scale, self.zero_point, torch.quint8)

    model = torch.fx.symbolic_trace(nn.Sequential(nn.Sequential(Inner())))
    assert "0.0.scale" in [node.target for node in model.graph.find_nodes(op="get_attr")]
    assert kit.run(model, torch.tensor([-0.5, 0.3, 40]))[0].tolist() == [3, 9, 255]


@pytest.mark.parametrize("flow", [fx, dynamic])
def test_values_of_the_example_inputs_do_not_matter(kit, flow):
    x = torch.randn(SHAPE)
    model = flow(x)
    tvm.ir.assert_structural_equal(kit.convert(model, x), kit.convert(model, x.to("meta")))


@pytest.mark.parametrize("engine", ["x86", "fbgemm", "onednn", "qnnpack"])
def test_engines(kit, engine):
    if engine not in torch.backends.quantized.supported_engines:
        pytest.skip(f"this PyTorch has no {engine}")
    torch.backends.quantized.engine = engine
    x = torch.randn(SHAPE)
    check(kit, quantize_fx.convert_fx(prepared(x, tq.default_qconfig)), x)
    linear = nn.Sequential(nn.Linear(6, 3))
    kit.check(tq.quantize_dynamic(linear), x[0, 0])


@pytest.mark.parametrize("flow", [eager, fx, reference, dynamic])
@pytest.mark.parametrize("how", ["trace", "script", "freeze"])
def test_saved_torchscript(kit, flow, how):
    x = torch.randn(SHAPE)
    model = flow(x).eval()
    script = kit.script(model) if how == "script" else kit.trace(model, x)
    check(kit, kit.reloaded(kit.freeze(script) if how == "freeze" else script), x)


@pytest.mark.skipif(not hasattr(tq, "quantize_jit"), reason="this PyTorch has no quantize_jit")
@pytest.mark.parametrize("how", ["trace", "script"])
def test_quantize_jit(kit, how):
    x, model = torch.randn(SHAPE), Net().eval()
    script = kit.script(model) if how == "script" else kit.trace(model, x)
    model = tq.quantize_jit(script, {"": tq.default_qconfig}, lambda m, data: m(data), [x])
    assert "relax.quantize" in op_names(kit, kit.convert(model, x))
    check(kit, kit.reloaded(model), x)


def test_saved_exported_program(kit):
    x, file = torch.randn(SHAPE), io.BytesIO()
    model = pt2e(x)
    torch.export.save(torch.export.export(model, (x,)), file)
    program = torch.export.load(io.BytesIO(file.getvalue()))
    kit.assert_close(kit.run(program, x), model(x), atol=0.03)
    with pytest.raises(ValueError, match="exported with"):
        kit.convert(program, x, dynamic_batch=True)


def test_pickle_and_deepcopy(kit):
    x = torch.randn(SHAPE)
    check(kit, pickle.loads(pickle.dumps(reference(x))), x)
    check(kit, copy.deepcopy(fx(x)), x.contiguous(memory_format=torch.channels_last))


@pytest.mark.parametrize("flow", [fx, reference, dynamic])
def test_fused_pipeline(kit, flow):
    x = torch.randn(SHAPE)
    model = flow(x)
    kit.assert_close(kit.compile(kit.convert(model, x), fuse=True)(x), model(x), atol=0.03)


@pytest.mark.parametrize("kind", ["fx", "trace", "script", "pt2e"])
def test_dynamic_batch(kit, kind):
    x = torch.randn(5, *SHAPE[1:])
    if kind == "pt2e":
        model = pt2e(x, dynamic_shapes=[{0: torch.export.Dim("batch", min=1, max=10)}])
    else:
        model = fx(x)
    if kind in ("trace", "script"):
        model = kit.trace(model, x) if kind == "trace" else kit.script(model)
    run = kit.compile(kit.convert(model, x, dynamic_batch=True))
    for batch in (1, 5, 10):
        x = torch.randn(batch, *SHAPE[1:])
        kit.assert_close(run(x), model(x), atol=0.03)


class FunctionalLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(4, 6)), nn.Parameter(torch.randn(4))

    def forward(self, x):
        return F.relu(F.linear(x, self.weight, self.bias))


class FunctionalConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 3, 3, 3))

    def forward(self, x):
        return F.conv2d(x, self.weight, None, 1, 0, 1, 1)


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Conv2d(3, 2, 3)],
        lambda: [nn.Conv2d(3, 2, 3), nn.ReLU()],
        lambda: [FunctionalConv()],
        lambda: [nn.Linear(6, 4)],
        lambda: [nn.Linear(6, 4), nn.ReLU()],
        lambda: [FunctionalLinear()],
    ],
)
def test_tensorrt_reference_stays_qdq(kit, layers):
    x, backend = torch.randn(SHAPE), get_tensorrt_backend_config()
    symmetric = tq.MinMaxObserver.with_args(dtype=torch.qint8, qscheme=torch.per_tensor_symmetric)
    mapping = tq.QConfigMapping().set_global(tq.QConfig(symmetric, tq.default_weight_observer))
    model = nn.Sequential(*layers()).eval()
    model = quantize_fx.prepare_fx(model, mapping, (x,), backend_config=backend)
    model(x)
    model = quantize_fx.convert_to_reference_fx(model, backend_config=backend)
    for keep, quantizes in ((True, 2), (False, 3)):
        names = op_names(kit, kit.convert(model, x, keep_quantized_weight=keep))
        assert (names.count("relax.quantize"), names.count("relax.dequantize")) == (quantizes, 3)
    run = kit.compile(kit.convert(model, x, dynamic_batch=True))
    for batch in (1, 5, 10):
        x = torch.randn(batch, *SHAPE[1:])
        kit.assert_close(run(x), model(x))


def test_a_code_generator_can_cut_out_a_conv_without_folding(kit):
    x = torch.randn(SHAPE)
    weight, bias = is_const().has_dtype("int8"), is_const().has_dtype("int32")
    sums = is_op("relax.add")(is_op("relax.nn.conv2d")(wildcard(), weight), bias)
    reals = is_op("relax.nn.relu")(is_op("relax.dequantize")(sums, is_const(), is_const()))
    pattern = is_op("relax.quantize")(reals, is_const(), is_const())
    module = relax.transform.FuseOpsByPattern([("npu.qconv", pattern)])(kit.convert(fx(x), x))
    composites = [function.attrs.get("Composite") for function in module.functions.values()]
    assert composites.count("npu.qconv") == 1
