"""Small models, and wrong converters that a lenient check would pass."""

import os
from itertools import pairwise

import numpy as np
import planted
import torch
import zoo
from controls import float_sums, run_under
from torch import nn

import quantfuzz
from quantfuzz.oracle import _compat


def _stack(widths, side, **more):
    torch.manual_seed(0)
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, **more), nn.ReLU()]
        nn.init.kaiming_normal_(layers[-2].weight)
    return zoo.build(lambda _: nn.Sequential(*layers[:-1]), zoo.fx, (1, widths[0], side, side))


def tower():
    return _stack([6] * 9 + [3], 8)


def photo():
    return _stack([3, 2, 2], 256, stride=4)


def five_ops():
    """Each op has one layer, and the grouped convolution has a strided neighbour."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(4, 4, 3, groups=2), nn.AvgPool2d(2, 1), nn.MaxPool2d(2, 1)]
    layers += [nn.Conv2d(4, 4, 2, stride=2), nn.Linear(3, 5)]
    return zoo.build(lambda _: nn.Sequential(*layers), zoo.fx, (1, 4, 10, 10))


def _raised(y, steps):
    values = (y.int_repr().int() + steps).clamp(0, 255).byte()
    return torch._make_per_tensor_quantized_tensor(values, y.q_scale(), y.q_zero_point())


def by_environment(job):
    """$WRONG lists the layers whose results are three steps high, and may hold `crash`."""
    wrong = os.environ["WRONG"].split()
    if "crash" in wrong and "AvgPool2d" in str(job.model) and planted.outputs_of(job) == 1:
        raise RuntimeError("this graph cannot be fused")

    class Faults(_compat.DispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            y, kind = _compat.call(func, args, kwargs or {}), _compat.op_name(func).split("::")[1]
            if kind == "conv2d":
                kind = "grouped" if args[1].groups() > 1 else f"stride{max(args[1].stride())}"
            return _raised(y, 3) if kind.removeprefix("quantized_") in wrong else y

    return run_under(Faults, job)


def _only_as_given(change):
    """`change` gets the model's one output and its step, but not when a layer is returned."""

    def convert(job):
        run = planted.right(job)
        if planted.outputs_of(job) > 1:
            return run
        levels = np.unique(run(*(x.numpy() for x in job.example_inputs))[0])
        return lambda *arrays: [change(run(*arrays)[0], np.diff(levels).min())]

    return convert


@_only_as_given
def one_outlier(y, step):
    y.flat[5] += 40 * step * (1 if y.flat[5] < y.mean() else -1)
    return y


@_only_as_given
def three_steps_high(y, step):
    return y + 3 * step


def remembers_the_first_result(job):
    run, results = planted.right(job), []

    def remembering(*arrays):
        results.append(run(*arrays))
        return results[0] if len(results[-1]) == 1 else results[-1]

    return remembering


def wrong_on_one_layers_weights(job):
    weight = tower()[0].get_submodule("4").weight().int_repr()
    return planted.shifting(lambda _, x: np.array_equal(x.int_repr(), weight), 4)(job)


def overwrites_its_input(job):
    run = float_sums(job)

    def overwriting(*arrays):
        results = [y.copy() for y in run(*arrays)]
        arrays[0][...] = 1
        return results

    return overwriting


@quantfuzz.converter(dynamic_batch=True)
def wrong_at_other_sizes(job):
    module, shape = job.exported_program().module(), job.example_inputs[0].shape

    def run(x):
        ys = planted.flat_tensors(module(torch.tensor(x)))
        return [y.numpy() * (x.shape == shape) for y in ys]

    return run


def lacks_its_package(job):
    import a_package_that_nobody_has  # noqa: F401


def falls_back(job):
    job.fell_back("everything")
    return float_sums(job)
