"""One function per op. Importing this package fills `qrelax.registry.LOWERINGS`."""

from qrelax.lowerings import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    blocks,
    convolution,
    identity,
    indexing,
    interpolation,
    linear,
    lookup,
    masks,
    metadata,
    normalization,
    padding,
    pooling,
    quantization,
    recurrent,
    reduction,
    shape,
    standardization,
)
