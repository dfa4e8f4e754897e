"""Converts a model to each of the five formats as its user would, with no help from quantfuzz."""

import copy

import torch
import zoo
from torch import nn

SPOILT = "2"  # The layer whose kernel is transposed.


def network():
    torch.manual_seed(0)
    layers = [
        x for sizes in ((3, 8), (8, 8), (8, 8), (8, 8)) for x in (nn.Conv2d(*sizes, 3), nn.ReLU())
    ]
    return nn.Sequential(*layers, nn.Conv2d(8, 6, 2)).eval()


def quantized():
    """Its weights have 7 bits, since some kernels saturate on a CPU without VNNI."""
    model, inputs = zoo.build(lambda shape: network(), zoo.pt2e, (1, 3, 12, 12))
    for _, weight in model.named_buffers():
        if weight.dtype == torch.int8 and weight.dim() == 4:
            weight.clamp_(-63, 63)
    return model, inputs


def transposed(model, at=1):
    """Give a copy in which one convolution has its kernel's two axes swapped."""
    model = copy.deepcopy(model)
    weight = [x for x in model.buffers() if x.dtype == torch.int8 and x.dim() == 4][at]
    weight.copy_(weight.mT.clone())
    return model


def to_onnx(model, inputs, folder):
    torch.onnx.export(
        torch.export.export(model, inputs), (), path := folder / "model.onnx", verbose=False
    )
    return path


def to_tvm(model, inputs, folder):
    import tvm

    import qrelax

    tvm.compile(qrelax.from_pytorch(model, inputs), "llvm").export_library(
        str(path := folder / "model.so")
    )
    return path


def to_openvino(model, inputs, folder):
    import openvino as ov

    ov.save_model(
        ov.convert_model(to_onnx(model, inputs, folder)), path := folder / "model.xml", False
    )
    return path


def to_executorch(model, inputs, folder, is_delegated=False):
    import executorch.runtime  # noqa: I001  The kernels need the runtime to be loaded first.
    import executorch.kernels.quantized  # noqa: F401
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    delegates = [XnnpackPartitioner()] * is_delegated
    edge = to_edge_transform_and_lower(torch.export.export(model, inputs), partitioner=delegates)
    (path := folder / "model.pte").write_bytes(edge.to_executorch().buffer)
    return path


def to_litert(model, inputs, folder):
    from quantfuzz.backends import built_in
    from quantfuzz.checking.check import Check
    from quantfuzz.core.settings import Settings

    # Its converter takes no folded program, so this one step is the backend's.
    backend, settings = built_in()["litert"], Settings("litert", {"layout": "channels_last"})
    return (
        folder
        / backend.convert(Check(backend, settings).job(model, inputs, folder, False, None)).file
    )
