"""quantfuzz check"""

from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags.checking import add_shared
from quantfuzz.flags.run import add_findings

_TIMEOUT = 1800.0  # seconds; TVM's unscheduled kernels take a minute per input of a large model
_MEMORY = 16384  # MiB; SSD at 300x300 takes under a quarter of it


def add(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="a TorchScript or .pt2 file, or file.py:factory or module:factory that returns"
        " (model, example_inputs). Loading it can run its code",
    )
    add(
        "--input",
        type=Path,
        metavar="FILE",
        help="samples in a .npy or .npz file (default: the example inputs, and variations)",
    )
    add("--onnx", type=Path, metavar="FILE", help="your own export of MODEL, for ONNX converters")
    add_shared(parser, "qrelax, or tvm-onnx with --onnx")
    add("--engine", metavar="NAME", help="the PyTorch engine that MODEL was quantized for")
    add("--no-weights", action="store_true", help="write no case that holds the model's weights")
    add_findings(parser)
    parser.set_defaults(timeout=_TIMEOUT, memory=_MEMORY)
