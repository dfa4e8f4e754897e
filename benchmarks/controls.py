"""Converters that round in other legal ways than PyTorch. None may raise an alarm.

Each runs the model itself, with its own quantize, convolution and linear in place of PyTorch's.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten


def half_away(x):
    return torch.sign(x) * torch.floor(x.abs().double() + 0.5)


@dataclass
class Control(TorchDispatchMode):
    to_integer: object = torch.round
    zero_point_first: bool = False
    reciprocal: bool = False
    bias_to_int32: object = None  # how; without it, sums are float
    backwards: bool = False

    def __post_init__(self):
        super().__init__()

    def __call__(self, job):
        examples, structure = tree_flatten(job.example_inputs)

        def run(*arrays):
            tensors = [self.like(example, a) for example, a in zip(examples, arrays, strict=True)]
            with torch.no_grad(), torch.jit.optimized_execution(False), self:
                results = tree_leaves(job.model(*tree_unflatten(tensors, structure)))
            return [(y.int_repr() if y.is_quantized else y).detach().numpy() for y in results]

        return run

    @staticmethod
    def like(example, array):
        tensor = torch.from_numpy(array)
        if example.is_quantized:
            grid = example.q_scale(), example.q_zero_point()
            tensor = torch._make_per_tensor_quantized_tensor(tensor, *grid)
        return tensor

    def codes(self, x, scale, zero_point, low, high, dtype):
        steps = x * (1 / scale) if self.reciprocal else x / scale
        if self.zero_point_first:
            codes = self.to_integer(steps + zero_point)
        else:
            codes = self.to_integer(steps) + zero_point
        return codes.clamp(low, high).to(dtype)

    def quantized(self, x, scale, zero_point, dtype):
        scale, zero_point, info = float(scale), int(zero_point), torch.iinfo(dtype)
        plain = torch.uint8 if dtype == torch.quint8 else torch.int8
        codes = self.codes(x, scale, zero_point, info.min, info.max, plain)
        return torch._make_per_tensor_quantized_tensor(codes, scale, zero_point)

    def layer(self, name, x, packed, scale, zero_point):
        weight, bias = packed.unpack()
        conv = "conv" in name
        channels = (-1, 1, 1) if conv else (-1,)
        if weight.qscheme() == torch.per_tensor_affine:
            weight_scale = torch.tensor([weight.q_scale()], dtype=torch.float64)
        else:
            weight_scale = weight.q_per_channel_scales()
        unit = (x.q_scale() * weight_scale).reshape(channels)
        a, w = x.dequantize(), weight.dequantize()
        bias = torch.zeros(1) if bias is None else bias.detach().reshape(channels)
        if self.bias_to_int32:
            a = (a / x.q_scale()).round().double()
            w = (w / weight_scale.reshape(-1, *[1] * (w.dim() - 1))).round()
        if conv:
            geometry = packed.stride(), packed.padding(), packed.dilation(), packed.groups()
            y = self.convolve(a, w, *geometry)
        else:
            y = F.linear(a.flip(-1), w.flip(-1)) if self.backwards else F.linear(a, w)
        if self.bias_to_int32:
            y = (y + self.bias_to_int32(bias / unit.float())).float() * unit.float()
        else:
            y = y + bias
        return self.quantized(y.relu() if "relu" in name else y, scale, zero_point, x.dtype)

    def convolve(self, x, w, stride, padding, dilation, groups):
        if self.backwards:
            x, w = x.unflatten(1, (groups, -1)).flip(2).flatten(1, 2), w.flip(1)
        return F.conv2d(x, w, None, stride, padding, dilation, groups)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func._schema.name
        if name == "aten::quantize_per_tensor" and args[3] != torch.qint32:
            return self.quantized(*args)
        if name == "quantized_decomposed::quantize_per_tensor":
            return self.codes(*args)
        if name.removesuffix("_relu") in ("quantized::conv2d", "quantized::linear"):
            return self.layer(name, *args)
        if name == "aten::addmm" and self.backwards:
            return torch.addmm(args[0], args[1].flip(1), args[2].flip(0))
        return func(*args, **(kwargs or {}))


zero_point_before_rounding = Control(zero_point_first=True)
ties_away_from_zero = Control(to_integer=half_away)
times_the_reciprocal = Control(reciprocal=True)
rounded_bias = Control(bias_to_int32=torch.round)
truncated_bias = Control(bias_to_int32=torch.trunc)
float_sums = Control()
backward_sums = Control(backwards=True)

CONTROLS = [name for name, value in list(globals().items()) if isinstance(value, Control)]
