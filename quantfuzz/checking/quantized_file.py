"""A case whose flow gives a quantized ONNX file. Its reference is the arithmetic of that file."""

from pathlib import Path
from typing import Any

import onnx

from quantfuzz.onnx_file import files
from quantfuzz.onnx_file.model import OnnxModel
from quantfuzz.oracle.arrays import as_array
from quantfuzz.oracle.calling import flat_tensors


class QuantizedFile(OnnxModel):
    """It takes the case's arguments, of which the file may have dropped some."""

    def __init__(self, proto: Any, path: Path) -> None:
        onnx.save(proto, path)
        super().__init__(path, proto)
        self.activations = files.activation_roundings(proto)

    def forward(self, *args: Any) -> Any:
        return super().forward(*_feed(self.proto, args).values())


def require_valid(proto: Any, args: Any) -> None:
    """Raise if a float file is faulty before any quantizer has seen it."""
    onnx.checker.check_model(proto, full_check=True)
    arrays = {name: as_array(x.contiguous()) for name, x in _feed(proto, args).items()}
    files.plain_session(proto).run(None, arrays)


def _feed(proto: Any, args: Any) -> dict[str, Any]:
    tensors = flat_tensors(args)
    return {x.name: tensors[int(x.name.removeprefix("input"))] for x in files.inputs_of(proto)}
