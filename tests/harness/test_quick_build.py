"""The quick build's shared kernels compute what TVM's own would."""

from types import SimpleNamespace

import numpy as np
import pytest
import tvm
from tvm import relax

from quantfuzz.backends._tvm.building import compile_for_cpu

SHAPE = (2, 3, 1, 4, 5)
# Along one axis, several, none, and in ways that only a kernel of their own can take.
BROADCASTS = [(), (1,), (5,), (3, 1, 1, 1), (3, 1, 4, 1), (2, 1, 1, 1, 5), SHAPE, (2, 1, 1)]


def noise(*shape):
    return relax.const(np.random.default_rng(len(shape)).uniform(0.5, 2, shape), "float32")


def broadcasting(x):
    return [
        relax.op.subtract(*pair)
        for own in BROADCASTS
        for pair in [(x, noise(*own)), (noise(*own), x)]
    ]


def per_channel(x):
    results = []
    for axis in (0, 1, 2, -1):
        zero_points = relax.const(np.arange(SHAPE[axis]), "int32")
        codes = relax.op.quantize(x, noise(SHAPE[axis]), zero_points, axis, "int8")
        results.append(relax.op.dequantize(codes, noise(SHAPE[axis]), zero_points, axis))
    return [*results, relax.op.reshape(x, (6, 20))]


@pytest.mark.parametrize(("make", "own_kernels"), [(broadcasting, 4), (per_channel, 0)])
def test_shared_kernels_agree_with_compiled_ones(make, own_kernels):
    x, builder = relax.Var("x", relax.TensorType(SHAPE, "float32")), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(make(x))
    data = tvm.runtime.tensor(np.random.default_rng(0).normal(0, 9, SHAPE).astype("float32"))
    target = tvm.target.Target("llvm")
    own, shared = (
        compile_for_cpu(SimpleNamespace(options={"build": "quick", **more}), builder.get(), target)
        for more in ({"tvm_library": "true"}, {})
    )
    ours, theirs = (relax.VirtualMachine(each, tvm.cpu())["main"](data) for each in (shared, own))
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got.numpy(), expected.numpy(), strict=True)
    source = "".join(module.inspect_source("ll") for module in shared.mod.imports)
    assert source.count("define dllexport") == own_kernels
