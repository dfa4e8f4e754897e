"""Converters with a fault in the quantize or dequantize step, which nearly every op then shows.

    quantfuzz run --converter benchmarks/widespread.py:wraps_around

Each is a control with one mistake in its arithmetic. `forms.py` counts the findings of each.
"""

from collections.abc import Callable
from typing import Any

import torch
from controls import run_under
from legal.arithmetic import Arithmetic
from legal.kernels import Kernels

import quantfuzz
from quantfuzz.core.job import Job

WIDESPREAD: list[str] = []
_RIGHT = Arithmetic()


def _in_place_of(method: str) -> Callable[[Any], Any]:
    def make_converter(wrong: Any) -> Any:
        arithmetic = type("Faulty", (Arithmetic,), {method: staticmethod(wrong)})

        @quantfuzz.converter(dynamic_batch=True)
        def convert(job: Job) -> Any:
            kernels = Kernels(arithmetic())
            return run_under(lambda: kernels, job)

        WIDESPREAD.append(wrong.__name__)
        return convert

    return make_converter


_quantizes, _dequantizes = _in_place_of("codes"), _in_place_of("reals")


@_quantizes
def rounds_down(x, scale, zero_point, low, high):
    return (torch.floor(x / scale) + zero_point).clamp(low, high)


@_quantizes
def saturates_two_early(x, scale, zero_point, low, high):
    return _RIGHT.codes(x, scale, zero_point, low, high - 2)


@_quantizes
def wraps_around(x, scale, zero_point, low, high):
    return (_RIGHT.codes(x, scale, zero_point, -(2**20), 2**20) - low) % (high - low + 1) + low


@_quantizes
def clamps_at_the_zero_point(x, scale, zero_point, low, high):
    return _RIGHT.codes(x.relu(), scale, zero_point, low, high)


@_quantizes
def subtracts_the_zero_point(x, scale, zero_point, low, high):
    return _RIGHT.codes(x, scale, -zero_point, low, high)


@_quantizes
def keeps_the_scale_in_bfloat16(x, scale, zero_point, low, high):
    return _RIGHT.codes(x, torch.as_tensor(scale).bfloat16().float(), zero_point, low, high)


@_quantizes
def takes_signed_for_seven_bits(x, scale, zero_point, low, high):
    return _RIGHT.codes(x, scale, zero_point, *((-64, 63) if low == -128 else (low, high)))


@_dequantizes
def drops_the_zero_point(codes, scale, zero_point):
    return _RIGHT.reals(codes, scale, zero_point * 0)


@_dequantizes
def reads_signed_as_unsigned(codes, scale, zero_point):
    return _RIGHT.reals(codes.byte() if codes.dtype == torch.int8 else codes, scale, zero_point)


@_dequantizes
def dequantizes_to_bin_centres(codes, scale, zero_point):
    return _RIGHT.reals(codes, scale, zero_point - 0.5)
