"""Intervals for the arguments of the calls in rule_calls.py, and values anywhere inside them."""

import inspect
import itertools
from contextlib import contextmanager
from functools import partial

import torch
from rule_calls import SHAPE

from quantfuzz.oracle.interval import Interval

MAGNITUDES = (1, 1e-40, 1e-20, 1e-4, 0.1, 4, 30, 1e4, 1e18, 3e37)
WIDTHS = (0, 1e-6, 0.02, 2)  # as a share of the magnitude
PLACES = ("inside", "corners", "low", "high", "turning", "alike")
SAMPLES = list(itertools.product(MAGNITUDES, WIDTHS, PLACES))
SCALES = (0.05, 3e-5, 400.0)
# Zero, and the minima of hardswish, silu, mish and the two gelus.
TURNING_POINTS = torch.tensor([0, 0, -1.5, -1.2784646, -1.1924312, -0.7517915, -0.7524614])


def per_sample(column):
    return torch.tensor(column).reshape(-1, *[1] * len(SHAPE))


def draw(kind):
    """The ends of an argument's intervals in every sample, and a value between them."""
    magnitude, width, place = zip(*SAMPLES, strict=True)
    magnitude, width, shape = per_sample(magnitude), per_sample(width), (len(SAMPLES), *SHAPE)
    at = {name: per_sample([each == name for each in place]) for name in PLACES}
    if kind == "i":
        indices = torch.randint(4, (len(SAMPLES), 3))
        return indices, indices, indices
    centre = torch.randn(shape)
    # Where elements are alike, rounding errors add up and spreads cancel.
    centre = torch.where(at["alike"], centre[:, :1, :1, :1, :1] + centre / 300, centre)
    lo, hi = centre - width * torch.rand(shape), centre + width * torch.rand(shape)
    if kind == "p":
        lo, hi = torch.minimum(lo.abs(), hi.abs()), torch.maximum(lo.abs(), hi.abs())
    if kind in "abc":  # 7 bits, which no kernel overflows on
        lo, hi = ((30 * end + 60).round().clamp(0, 127) for end in (lo, hi))
    elif kind == "m":
        lo, hi = (lo > 0).float(), (hi > 0).float()
    else:
        lo, hi = lo * magnitude, hi * magnitude
    share = torch.rand(shape)
    share = torch.where(at["corners"], share.round(), share) * ~at["low"] + at["high"]
    value = torch.lerp(lo.double(), hi.double(), share.double()).float()
    turning = TURNING_POINTS[torch.randint(len(TURNING_POINTS), shape)]
    value = torch.where(at["turning"], turning, value).clamp(lo, hi)
    dtype = torch.uint8 if kind in "abc" else torch.bool if kind == "m" else torch.float32
    return lo, hi, value.to(dtype)


@contextmanager
def seeded_on(engine):
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, engine
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
    torch.backends.quantized.engine = before


def prepare(call, scale):
    """The call as a model, its arguments in each sample, and their intervals."""
    kinds = list(inspect.signature(call).parameters)
    model = partial(call, s=scale) if "s" in kinds else call
    columns, intervals = [], []
    for kind in (kind for kind in kinds if kind != "s"):
        lo, hi, values = draw(kind)
        intervals.append(Interval(lo.double(), hi.double()))
        wrap = partial(torch._make_per_tensor_quantized_tensor, scale=scale, zero_point=60)
        columns.append([wrap(value) if kind in "ab" else value for value in values])
    return model, list(zip(*columns, strict=True)), intervals
