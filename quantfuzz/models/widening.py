"""Notices weights that the model holds quantized, and the converted model holds as floats."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from quantfuzz.checking.host import FILES
from quantfuzz.core import text
from quantfuzz.core.job import CONSTANTS_FILE

_FEWEST_ELEMENTS = 256  # a smaller constant could be a bias or a table of the same size


def remark(weights: Mapping[str, int], workdir: Path) -> str | None:
    """`weights` are each layer's count of them. Constants are told apart by their counts too."""
    for where, constants in (("the ONNX file", _of_onnx), ("the converted module", _of_module)):
        narrow, wide = Counter[int](), Counter[int]()
        for dtype, size in constants(workdir):
            (wide if dtype in ("float32", "float16", "bfloat16") else narrow)[size] += 1
        widened = []
        for name, size in weights.items():
            if stored := next((n for n in (size, size // 2) if narrow[n]), None):
                narrow[stored] -= 1
            elif wide[size] and size >= _FEWEST_ELEMENTS:
                wide[size] -= 1
                widened.append(name)
        if widened:
            count = f"{len(widened)} of {len(weights)} quantized weights are floats in {where}"
            return f"{count} ({text.first_few(widened, 3)}), which loses their saving in size."
    return None


def _of_onnx(workdir: Path) -> Iterator[tuple[str, int]]:
    if (file := workdir / FILES["onnx"]).exists():
        import numpy as np
        import onnx

        graph = onnx.load(file, load_external_data=False).graph
        inline = (x.t for node in graph.node for x in node.attribute if x.HasField("t"))
        for tensor in (*graph.initializer, *inline):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            yield dtype.name, int(np.prod(tensor.dims))


def _of_module(workdir: Path) -> list[tuple[str, int]]:
    file = workdir / CONSTANTS_FILE
    return json.loads(file.read_text()) if file.exists() else []
