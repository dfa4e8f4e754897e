"""Calls that between them reach every rule of the oracle.

A parameter's name says what it takes. `x`, `y` and `z` are floats, and `p` positive ones.
`a` and `b` are natively quantized, with the scale `s`, and `c` holds plain codes. All have SHAPE,
as has the mask `m`. `i` is a vector of indices below 4.
"""

import math

import torch
import torch.ao.nn.quantized as nnq
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed ops.
import torch.nn.functional as F
import torchao  # noqa: F401  Registers its ops.
from torch import nn

SHAPE = (2, 4, 5, 6)

aten, quantized, decomposed = torch.ops.aten, torch.ops.quantized, torch.ops.quantized_decomposed
ao = torch.ops.torchao

with torch.random.fork_rng(devices=[]):
    torch.manual_seed(0)
    W, KERNEL, ROWS = torch.randn(3, 6), torch.randn(4, 2, 3, 2), torch.randn(4, 8)
    GAIN, SHIFT, MEAN, VARIANCE = *torch.randn(3, 4), torch.rand(4)
    MASK = (torch.rand(5, 5) < 0.6) | torch.eye(5, dtype=torch.bool)
    ATTENTION = nn.MultiheadAttention(6, 2, batch_first=True).eval().requires_grad_(False)
    nn.init.normal_(ATTENTION.in_proj_bias)
    EMBEDDING = nnq.Embedding(4, 8)
    EMBEDDING.set_weight(torch.quantize_per_channel(ROWS, VARIANCE, 99 + GAIN, 0, torch.quint8))
    BAGS = nnq.EmbeddingBag(4, 8)
    BAGS.set_weight(EMBEDDING.weight())
    RECURRENT = nn.ModuleList(
        [nn.LSTM(6, 3, 2, batch_first=True), nn.GRU(6, 3, bidirectional=True)]
    )
    LSTM, GRU = torch.ao.quantization.quantize_dynamic(RECURRENT, dtype=torch.float16)
SCALES, ZERO_POINTS = torch.tensor([0.02, 0.1, 1e-4, 30]), torch.tensor([0, 3, 128, 255])

BLOCK = (1, 1, 1, 3)
GROUP_SCALES, GROUP_ZEROS = (x.repeat(20).reshape(2, 4, 5, 2) for x in (SCALES, ZERO_POINTS % 7))
GROUPS = GROUP_SCALES[0, 0], GROUP_ZEROS[0, 0]
TOKENS = GROUP_SCALES[..., 1:], GROUP_ZEROS[..., 1:]


def int8(weight):
    return torch.quantize_per_tensor(weight, 0.03, 0, torch.qint8)


def conv(s, transposed=False):
    if transposed:
        geometry = [2, 1], [1, 0], [1, 0], [1, 1], 1
        return quantized.conv_transpose2d_prepack(int8(KERNEL), 9 * s * SHIFT[:2], *geometry)
    return quantized.conv2d_prepack(int8(KERNEL), 9 * s * SHIFT, [1, 1], [1, 1], [1, 2], 2)


def linear(s=1.0):
    return quantized.linear_prepack(int8(W), 9 * s * SHIFT[:3])


def overwritten(x, y):
    z = x.clone()
    z[:, 1:3, ::2] = y[0, 0, 0]
    z[1, 0].fill_(0.3)
    z[0, 0].zero_()
    return z.transpose(0, 2)[1:]


def into(op, a, number):
    out = a.clone()
    return op(out, number, out)


FLOAT = {
    "clamps": lambda x: (x.relu(), x.clamp(-0.1, 0.7), x.clamp_min(0.1), F.hardtanh(x, -2, 0.3)),
    "pairwise extremes": lambda x, y: (x.maximum(y), torch.min(x, y)),
    "leaky": lambda x: (F.leaky_relu(x, 0.3), F.leaky_relu(x, -1.7), F.prelu(x, GAIN)),
    "elu": lambda x: (F.elu(x, 0.7), aten.elu(x, -1.3, 1.1, 0.3)),
    "bounded curves": lambda x: (x.sigmoid(), x.tanh(), x.erf(), F.hardsigmoid(x)),
    "gated curves": lambda x: (F.hardswish(x), F.silu(x), F.mish(x), F.glu(x)),
    "gelu": lambda x: (F.gelu(x), F.gelu(x, approximate="tanh")),
    "sums": lambda x, y: (x + y, x + 0.1, torch.sub(x, y[0], alpha=0.3), 0.7 - x, -x),
    "products": lambda x, y, z: (x * y, x * 0.1, torch.addcmul(x, y, z, value=0.3)),
    "quotients": lambda x, y: (x / y, x / 0.3, x.reciprocal()),
    "roots": lambda p: (p.sqrt(), p.rsqrt()),
    "exponentials": lambda x: (x.exp(), 1.7**x),
    "logarithms": lambda p: (p.log(), p.log2(), p.log10(), p.log1p()),
    "powers": lambda x, p: (x**2, x**3, x**-2, x**7, p**0.3, p**-1.7, p**x, x.abs()),
    "waves": lambda x: (x.sin(), x.cos()),
    "steps": lambda x: (x.floor(), x.ceil(), x.trunc(), x.round(), x.sign()),
    "totals": lambda x: (x.sum(), x.sum((1, -1), True), x.mean(), x.mean(-2)),
    "long totals": lambda x: (x[0, 0, 0, :, None].repeat(1, 999).t().sum(0),),
    "extremes": lambda x: (x.amax((0, 2)), x.amin(1, True), x.max(), x.min(-1).values),
    "positions": lambda x: (x.argmax(1), x.argmin(-1, True), x.argmax()),
    "vector norms": lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (1, 2, math.inf)],
    "spreads": lambda x: (x.var((1, 2)), x.std(-1, correction=0, keepdim=True)),
    "max pools": lambda x: (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool3d(x, 2, dilation=(1, 2, 1)),
        F.adaptive_max_pool2d(x, (2, 4)),
    ),
    "average pools": lambda x: (
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool3d(x, (2, 3, 2), divisor_override=5),
        F.adaptive_avg_pool2d(x, (3, 4)),
        F.adaptive_avg_pool3d(x, (3, 2, 4)),
    ),
    "convolutions": lambda x, y: (
        F.conv2d(x, KERNEL, SHIFT, (1, 2), 1, (2, 1), 2),
        F.conv_transpose2d(x, KERNEL, SHIFT[:2], 2, 1, 1),
        F.conv2d(x, y[:, :, :3]),
    ),
    "matrix products": lambda x, y: (
        x @ y.mT,
        x[0, 0] @ y[0, 0, 0],
        F.linear(x, W, SHIFT[:3]),
        torch.baddbmm(x[0, :, :, :5], x[1], y[0].mT, beta=0.3, alpha=-1.7),
    ),
    "long products": lambda x: (x[0, 0, :, :1].repeat(1, 999) @ W[:1, :2].repeat(999, 1),),
    "attention": lambda x, y, z: (
        F.scaled_dot_product_attention(x, y, z),
        F.scaled_dot_product_attention(x, y, z, MASK, scale=0.3),
        F.scaled_dot_product_attention(x, y[:, :2], z[:, :2], is_causal=True, enable_gqa=True),
    ),
    "long attention": lambda x, y, z: (
        F.scaled_dot_product_attention(*(each.view(1, 1, 60, 4) for each in (x, y, z))),
    ),
    "fused attention": lambda x, y, z: (
        aten._scaled_dot_product_flash_attention_for_cpu(x, y, z)[0],
    ),
    "multi-head attention": lambda x: (ATTENTION(*[x[0]] * 3, need_weights=False)[0],),
    "softmax": lambda x: (x.softmax(1), x[..., :5].masked_fill(~MASK, -1e9).softmax(-1)),
    "log softmax": lambda x: (x.log_softmax(-1),),
    "batch norms": lambda x: (
        F.batch_norm(x, MEAN, VARIANCE, GAIN, SHIFT),
        aten._native_batch_norm_legit_no_training(x, GAIN, None, MEAN, VARIANCE, 0.1, 1e-3)[0],
    ),
    "batch statistics": lambda x: (
        aten._native_batch_norm_legit(x, GAIN, SHIFT, True, 0, 1e-5)[0],
    ),
    "sample norms": lambda x: (
        F.layer_norm(x, (6,), W[0], W[1]),
        F.group_norm(x, 2, GAIN, SHIFT),
        F.instance_norm(x, weight=GAIN),
        F.rms_norm(x, (6,), W[0]),
    ),
    "nearest": lambda x: (
        F.interpolate(x, scale_factor=(1.7, 0.6)),
        F.interpolate(x, (7, 9), mode="nearest-exact"),
    ),
    "smooth resizing": lambda x: (
        F.interpolate(x, scale_factor=(1.7, 0.6), mode="bilinear"),
        F.interpolate(x, (7, 11), mode="bicubic", align_corners=True),
    ),
    "pads": lambda x: [
        F.pad(tensor, (2, 1) * (tensor.dim() - 2), mode)
        for tensor in (x[0], x, x[None])
        for mode in ("reflect", "replicate")
    ],
    "joins": lambda x, y: (torch.cat([x, y], 1), torch.stack([x, y]), F.pad(x, (1, -1), value=0.1)),
    "shuffles": lambda x: (
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[:, :, :4], 2),
        F.channel_shuffle(x, 2),
    ),
    "reorderings": lambda x: (x.flip(0, -1), x.roll((1, -2), (2, 3)), x.tril(1), x.triu()),
    "patches": lambda x: (F.unfold(x, 2, padding=1),),
    "writes": lambda x, y: (overwritten(x, y),),
    "casts": lambda x, c: (c.float(), x.clamp(-99, 99).to(torch.int32), x.bool()),
    "comparisons": lambda x, y: (x > y, x < 0.1, x >= 0, x <= y, x == 0, x != y),
    "logic": lambda x, m: (~m, m & (x > 0), m | (x > 0), m.any(1), m.all((0, 1), True)),
    "choices": lambda x, y, m: (torch.where(m, x, y), x.masked_fill(m[:, :1], 0.1)),
    "state": lambda x: (
        x.index_put((torch.tensor([1]),), x[:1] * 2),
        x.index_copy(2, torch.tensor([3, 0]), x[:, :, :2]),
        x.scatter(3, torch.full((*x.shape[:3], 1), 4), x[..., :1]),
        x.select_scatter(x[:, 0], 1, 2),
        x.slice_scatter(x[..., :2], 3, 1, 5, 2),
        x.where(~x.isnan(), 0),
    ),
    "lookups": lambda x, i: (
        x.index_select(2, i),
        x[:, i],
        x[1, :, [0, -1, 2]],
        x[:, i, torch.tensor([[4], [-2]])],
        x.gather(1, i.view(1, -1, 1, 1).expand(2, -1, 5, 6)),
        F.embedding(i, ROWS),
    ),
    "bags": lambda x, i: [
        F.embedding_bag(i, x[0, 0], torch.tensor([0, 2, 2]), mode=mode)
        for mode in ("sum", "mean", "max")
    ],
    "Q/DQ in blocks": lambda x, c: (
        ao.quantize_affine(x, BLOCK, GROUP_SCALES, GROUP_ZEROS, torch.int8, -8, 7),
        ao.dequantize_affine(c, BLOCK, GROUP_SCALES, GROUP_ZEROS, torch.uint8),
    ),
    "Q/DQ per token": lambda x, c: (
        decomposed.quantize_per_token(x, *TOKENS, -128, 127, torch.int8),
        decomposed.dequantize_per_token(c, *TOKENS, 0, 255, torch.uint8, torch.float32),
    ),
    "Q/DQ per group": lambda x, c: (
        decomposed.quantize_per_channel_group(x[0, 0], *GROUPS, -8, 7, torch.int8, 3),
        decomposed.dequantize_per_channel_group(c[0, 0], *GROUPS, 0, 255, torch.uint8, 3, x.dtype),
    ),
    "Q/DQ in float8": lambda x: (
        ao.dequantize_affine_float8_non_decomposed(
            ao.quantize_affine_float8_non_decomposed(x, GROUP_SCALES, torch.float8_e4m3fn),
            GROUP_SCALES,
        ),
    ),
    "narrow casts": lambda x: [
        x.to(dtype).float() for dtype in (torch.float8_e4m3fn, torch.float8_e5m2)
    ],
    "scales of blocks": lambda x: [
        parameter
        for mapping in ("ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR")
        for parameter in ao.choose_qparams_affine(x, mapping, BLOCK, torch.int8, -8, 7)
    ],
    "scales of tensors": lambda x: (
        *decomposed.choose_qparams.tensor(x, 0, 255, 1e-7, torch.uint8),
        *decomposed.choose_qparams_symmetric.tensor(x, -127, 127, 1e-7, torch.int8),
    ),
    "scales of tokens": lambda x: (
        *decomposed.choose_qparams_per_token(x, torch.int8),
        *decomposed.choose_qparams_per_token_asymmetric(x, torch.int8),
    ),
    "Q/DQ per tensor": lambda x: (
        decomposed.quantize_per_tensor(x, 0.01, 100, 0, 255, torch.uint8),
    ),
    "Q/DQ per channel": lambda x, c: (
        decomposed.quantize_per_channel(x, SCALES, ZERO_POINTS, 1, 0, 255, torch.uint8),
        decomposed.dequantize_per_channel(c, SCALES, ZERO_POINTS, 1, 0, 255, torch.uint8),
    ),
}

NATIVE = {
    "quantize": lambda x, a, s: (torch.quantize_per_tensor(x, s, 9, torch.qint8), a.dequantize()),
    "codes": lambda a: (a.int_repr(),),
    "clamps": lambda a, s: (quantized.relu6(a), quantized.clamp(a, -9.2 * s, 20.7 * s)),
    "curves": lambda a, s: (
        quantized.elu(a, s, 40, 0.7),
        quantized.leaky_relu(a, 0.3, False, s, 40),
        quantized.prelu(a, torch.quantize_per_tensor(GAIN, 0.02, 128, torch.quint8), s, 128),
        quantized.hardswish(a, s, 40),
        quantized.softmax(a, 1, 1 / 256, 0),
    ),
    "sums": lambda a, b, s: (
        quantized.add(a, b, 1.3 * s, 100),
        quantized.add_relu(a, b, 1.3 * s, 100),
        quantized.add_scalar(a, 99.3 * s),
        into(quantized.add_scalar_out, a, -7.2 * s),
        into(quantized.add_scalar_relu_out, a, 7.2 * s),
    ),
    "products": lambda a, b, s: (
        quantized.mul(a, b, 33 * s * s, 128),
        quantized.mul_relu(a, b, 33 * s * s, 128),
        quantized.mul_scalar(a, -0.3),
        quantized.matmul(a, b.mT, 77 * s * s, 128),
    ),
    "joins": lambda a, b, s: (
        quantized.cat([a, b], 1, 0.7 * s, 99),
        quantized.cat_relu([a, b], 1, 0.7 * s, 99),
    ),
    "pools": lambda a: (F.max_pool1d(a[0], 2), F.max_pool2d(a, 2), F.avg_pool2d(a, 3, 2, 1)),
    "convolutions": lambda a, s: (
        quantized.conv2d(a, conv(s), 3.1 * s, 128),
        quantized.conv2d_relu(a, conv(s), 3.1 * s, 9),
        quantized.conv_transpose2d(a, conv(s, transposed=True), 3.1 * s, 128),
    ),
    "linear": lambda a, s: (
        quantized.linear(a, linear(s), 2.1 * s, 128),
        quantized.linear_relu(a, linear(s), 2.1 * s, 9),
    ),
    "dynamic linear": lambda x: (
        quantized.linear_dynamic(x, linear(), True),
        quantized.linear_relu_dynamic(x, linear(), True),
    ),
    "batch norms": lambda a, s: [
        op(a, GAIN, SHIFT, s * MEAN, (50 * s) ** 2 * VARIANCE, 1e-5, 0.05, 128)
        for op in (quantized.batch_norm2d, quantized.batch_norm2d_relu)
    ],
    "sample norms": lambda a: (
        quantized.layer_norm(a, (6,), W[0], W[1], 1e-5, 0.05, 128),
        quantized.group_norm(a, 2, GAIN, SHIFT, 1e-5, 0.05, 128),
        quantized.instance_norm(a, GAIN, SHIFT, 1e-5, 0.05, 128),
    ),
    "embedding": lambda i: (EMBEDDING(i), BAGS(i, torch.tensor([0, 2]))),
    "recurrent": lambda x: (LSTM(x[0, :, :3])[0], *GRU(x[0, :2])),
}

ONEDNN = {
    "conv and add": lambda a, b, s: [
        op(
            a,
            b,
            quantized.conv2d_prepack(
                int8(KERNEL[..., :1].repeat(1, 2, 1, 1)), None, [1, 1], [1, 0], [1, 1], 1
            ),
            3.1 * s,
            128,
        )
        for op in (quantized.conv2d_add, quantized.conv2d_add_relu)
    ],
    "linear and curve": lambda a, s: (
        quantized.linear_leaky_relu(a, linear(s), 2.1 * s, 128, 0.3),
        quantized.linear_tanh(a, linear(s), 1 / 128, 128),
    ),
}

# Name: (the engine that runs it, the call).
CALLS = {
    **{name: ("fbgemm", call) for name, call in FLOAT.items()},
    **{f"native {name}": ("fbgemm", call) for name, call in NATIVE.items()},
    **{f"onednn {name}": ("onednn", call) for name, call in ONEDNN.items()},
}
