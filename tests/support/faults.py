"""Converters with a seeded fault, as a user's file. Each is qrelax with one lowering replaced."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from tvm.relax import op

import quantfuzz
from qrelax.builder import const
from qrelax.qdq import real
from qrelax.registry import LOWERINGS
from qrelax.value import Value
from quantfuzz.converters import via_qrelax


@contextmanager
def replaced(name, wrap):
    """`wrap` gets the right lowering, and then the op's arguments."""
    right = LOWERINGS[name]
    wrong = replace(right, function=lambda *args, **kwargs: wrap(right.function, *args, **kwargs))
    with mock.patch.dict(LOWERINGS, {name: wrong}):
        yield


def convert_with(job, name, wrap):
    job.options = {"build": "quick", **job.options}
    with replaced(name, wrap):
        return via_qrelax.convert(job)


def floors_average_pool(job):
    def pool(right, x, *args, **kwargs):
        if not x.quantization:
            return right(x, *args, **kwargs)
        grid = x.quantization
        steps = op.divide(right(real(x), *args, **kwargs).expr, const(grid.scale))
        codes = op.add(op.floor(op.add(steps, const(1e-3))), const(float(grid.zero_point)))
        return Value(op.astype(op.clip(codes, *grid.limits), grid.dtype), grid)

    return convert_with(job, "aten::avg_pool2d", pool)


class Unpadded:
    def __init__(self, packed):
        self.packed = packed

    def __getattr__(self, name):
        return (lambda: [0, 0]) if name == "padding" else getattr(self.packed, name)


def pads_conv_with_code_0(job):
    def conv(right, x, packed, *args, **kwargs):
        height, width = packed.padding()
        padded = x.like(op.nn.pad(x.expr, [0, 0, 0, 0, height, height, width, width]))
        return right(padded, Unpadded(packed), *args, **kwargs)

    return convert_with(job, "quantized::conv2d", conv)


@quantfuzz.converter(ops=["avg_pool2d"], flows=["decomposed"], version="1.0")
def drops_two_pool_arguments(job):
    def pool(right, x, kernel_size, stride=None, padding=0, ceil_mode=False, *_, **__):
        return right(x, kernel_size, stride, padding, ceil_mode)

    return convert_with(job, "aten::avg_pool2d", pool)
