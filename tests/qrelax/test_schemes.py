"""Weights stay as narrow as the model holds them."""

import pytest
import torch

import qrelax
from quantfuzz.backends._tvm.building import constants_of

ao = pytest.importorskip("torchao.quantization")

QUIET = {"set_inductor_config": False}
CONFIGS = {
    "int4": ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)),
    "int8": ao.Int8WeightOnlyConfig(**QUIET),
    "float8": ao.Float8WeightOnlyConfig(**QUIET),
    "token_int4": ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_weight_takes_at_most_a_byte(kit, name):
    model, x = torch.nn.Sequential(torch.nn.Linear(64, 16)), torch.randn(3, 64)
    ao.quantize_(model, CONFIGS[name])
    module = kit.convert(model, x)
    constants = constants_of(module)
    [dtype] = (dtype for dtype, size in constants if size >= 64 * 16 // 2)
    assert dtype in ("int8", "uint8")
    kit.assert_close(kit.compile(module)(x), model(x), atol=1e-5)


def test_a_wrapped_activation_is_declined_only_with_a_dynamic_batch(kit):
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 4)), torch.randn(3, 8)
    ao.quantize_(model, ao.Int8DynamicActivationInt8WeightConfig(**QUIET))
    kit.check(model, x)
    with pytest.raises(qrelax.UnsupportedError, match="Int8Tensor, with a dynamic batch"):
        kit.convert(model, x, dynamic_batch=True)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_in_a_dynamic_batch(kit, mode):
    model = torch.nn.EmbeddingBag(5, 4, mode=mode)
    run = kit.compile(kit.convert(model, torch.zeros(2, 3, dtype=torch.int64), dynamic_batch=True))
    for batch in (1, 4):
        ids = torch.randint(5, (batch, 3))
        kit.assert_close(run(ids), model(ids))


def test_nan_stays_nan_in_fused_float8(kit):
    def model(x):
        return (x / 2).to(torch.float8_e5m2).float()

    x = torch.tensor([torch.nan, 3, torch.inf])
    kit.assert_close(kit.compile(kit.convert(model, x), fuse=True)(x), model(x))


def test_nan_stays_nan_in_torchaos_fused_float8_quantize(kit):
    def model(x):
        scale = torch.tensor(2.0)
        return torch.ops.torchao.quantize_affine_float8_non_decomposed(x, scale).float()

    x = torch.tensor([torch.nan, 3, torch.inf])
    kit.assert_close(kit.compile(kit.convert(model, x), fuse=True)(x), model(x))
