"""A converter with two bugs in one op, as a user's file that stands alone."""

from dataclasses import replace
from unittest import mock

import quantfuzz
from qrelax.registry import LOWERINGS
from quantfuzz.backends import qrelax as via_qrelax


@quantfuzz.converter(ops=["avg_pool2d"], flows=["decomposed"], schemes=["int8"], version="1.0")
def drops_two_pool_arguments(job):
    right = LOWERINGS["aten::avg_pool2d"]

    def pool(x, kernel_size, stride=None, padding=0, ceil_mode=False, *_, **__):
        return right.function(x, kernel_size, stride, padding, ceil_mode)

    job.options = {"llvm": "0", **job.options}
    with mock.patch.dict(LOWERINGS, {"aten::avg_pool2d": replace(right, function=pool)}):
        return via_qrelax.convert(job)
