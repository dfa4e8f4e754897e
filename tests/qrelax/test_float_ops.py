"""Float ops at the edges of their argument domains, against PyTorch."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import qrelax

CALLS = {
    "conv": lambda x: (
        F.conv2d(x, x[:, :, :2, :3], padding="same", dilation=(1, 2)),
        F.conv2d(x[0], x[:, :2, :2, :2], x[:, 0, 0, 0], [2], "valid", groups=2),
    ),
    "transposed conv": lambda x: (
        F.conv_transpose2d(x, x.view(4, 2, 5, 6)[..., :2, :3], None, 2, (3, 0), 1, 2),
        F.conv_transpose1d(x[0], x[0, :, :, :2].transpose(0, 1), output_padding=2, dilation=3),
        F.conv_transpose2d(x[..., :1, :], x[:, :, :1, :1].transpose(0, 1), x[0, :2, 0, 0], 3, 1, 2),
    ),
    "products": lambda x: (
        x @ x[0, 0, 0],
        x[0, 0, :, 0] @ x,
        torch.addmm(x[0, 0, :, 0], x[0, 0], x[1, 1].t(), beta=0.5, alpha=2),
    ),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x),
    "arithmetic": lambda x: (2 - x, 3 / x, torch.sub(x, x[0, :, :1], alpha=2), -x * 0.5),
    "max pool": lambda x: (
        F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
        F.max_pool3d(x, (1, 2, 2), dilation=2, ceil_mode=True),
    ),
    "average pool": lambda x: (
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool2d(x[0], (2, 4), ceil_mode=True, divisor_override=3),
    ),
    "adaptive pool": lambda x: (
        F.adaptive_avg_pool2d(x, (None, 4)),
        F.adaptive_avg_pool1d(x[0], 7),
    ),
    "reductions": lambda x: (x.mean(), x.mean((-1, 0), keepdim=True), F.normalize(x)),
    "nearest": lambda x: (
        F.interpolate(x, scale_factor=(1.1, 2.1)),
        F.interpolate(x[0], scale_factor=1.1),
        F.interpolate(x, scale_factor=1.7, mode="nearest-exact"),
    ),
    "smooth resizing": lambda x: (
        F.interpolate(x, scale_factor=(1.1, 1.7), mode="bilinear"),
        F.interpolate(x, size=(1, 8), mode="bicubic", align_corners=True),
        F.interpolate(x[None], scale_factor=0.7, mode="trilinear", recompute_scale_factor=True),
    ),
    "pad": lambda x: [
        F.pad(x, (2, -1, -1, 3), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ],
    "pad with infinity": lambda x: F.pad(x, (1, -2), value=-math.inf),
    "norms": lambda x: (F.layer_norm(x, (5, 6)), x.softmax(-3), x[0, 0, 0, 0].softmax(0)),
    "clamps": lambda x: (x.clamp(1, -1), F.hardtanh(x, -0.2, 0.4), F.relu6(9 * x), x.clip(min=0)),
    "smooth activations": lambda x: (F.elu(x, 2), F.gelu(x, approximate="tanh"), F.silu(x)),
    "splitting": lambda x: (*x.chunk(4, -1), *x.split([1, 4], dim=2), *x.unbind()),
    "indexing": lambda x: (x[-1, None, ..., 1::2], x[:, -9:2, 3], torch.stack([x, x], -1)),
    "reshaping": lambda x: (x.flatten(1, -2), x[:1].squeeze(), x[:, :1].expand(3, -1, 2, -1, -1)),
    "methods with a Python wrapper": lambda x: (x.unflatten(1, (2, -1)), x.norm(dim=1)),
    "spreads": lambda x: (x.var(False), x.std(1, False, True), x.std()),
    "copies": lambda x: (x.repeat(2, 1, 1, 2, 1), x.tile(2), x.movedim((0, 1), (-1, 0)), x.roll(7)),
    "einsum": lambda x: torch.einsum("b h i d, b h j d -> b h i j", x, x),
    "extremes with indices": lambda x: (*x.max(1), x.min(-1, keepdim=True).indices),
    "masks": lambda x: (x.where(x > 0, -x), (x > 0).where(x > 1, x < -1), (x > 0).long() == 1),
    "a row that is masked throughout": lambda x: F.scaled_dot_product_attention(
        x, x, x, torch.ones(5, 5, dtype=torch.bool).tril(-1)
    ),
    "new tensors": lambda x: (x + x.new_ones(6), torch.full_like(x, 2) * x, x.new_zeros((2, 1))),
    "shuffles": lambda x: (
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[0, :, :4], 2),
        F.channel_shuffle(x, 2),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_op(kit, name):
    kit.check(CALLS[name], torch.randn(2, 4, 5, 6))


def test_modules(kit):
    model = nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1, padding_mode="circular"),
        nn.BatchNorm2d(3),
        nn.Hardswish(inplace=True),
        nn.Upsample(scale_factor=2),
        nn.Flatten(2),
        nn.LayerNorm(36),
    )
    x = torch.randn(2, 2, 3, 3)
    model(x)  # Moves the running statistics.
    kit.check(model.eval(), x)


def test_scripted_functional_bodies(kit):
    model = nn.Sequential(
        nn.Upsample(scale_factor=1.5, mode="area"),
        nn.ReflectionPad2d(1),
        nn.BatchNorm2d(2),
        nn.ConvTranspose2d(2, 1, 2),
        nn.AdaptiveAvgPool2d((4, 2)),
        nn.Softmax(-1),
    )
    kit.check(kit.script(model.eval()), torch.randn(1, 2, 3, 3))


class Attends(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(6, 2, batch_first=True)

    def forward(self, x):
        return self.attention(x, x, x)


def test_multi_head_attention_with_its_weights(kit):
    model, x = Attends().eval(), torch.randn(2, 5, 6)
    kit.check(model, x)
    with torch.no_grad():  # A trace then holds the fused op.
        kit.check(kit.trace(model, x), x)


def test_an_export_in_core_aten_ops(kit):
    norms = nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.LayerNorm(3)
    model = nn.Sequential(nn.MaxPool2d(2), *norms, nn.Upsample(scale_factor=2)).eval()
    x = torch.randn(1, 4, 6, 6)
    kit.check(torch.export.export(model, (x,)).run_decompositions().module(), x, atol=1e-4)


def test_the_indices_of_a_max_pool_are_declined_if_used(kit):
    with pytest.raises(qrelax.UnsupportedError, match="indices of a max pool"):
        kit.convert(nn.MaxPool2d(2, return_indices=True), torch.randn(1, 2, 4, 4))
