"""A LiteRT file as a PyTorch module. Each operator dequantizes, computes in float and quantizes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from ai_edge_litert.tools import flatbuffer_utils
from torch import Tensor

from quantfuzz import _compat
from quantfuzz.tflite_file.operators import MOVERS, OPERATORS, activated

_compat.register_decomposed_ops()
qd = torch.ops.quantized_decomposed


class TfliteModel(torch.nn.Module):
    """It takes and gives floats, in the order of the numbers in its signature's names."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self._file = path, flatbuffer_utils.read_model(str(path))
        [signature] = self._file.signatureDefs
        self._graph = self._file.subgraphs[signature.subgraphIndex]
        self._inputs, self._outputs = (
            [x.tensorIndex for x in sorted(ends, key=lambda x: int(x.name.split(b"_")[-1]))]
            for ends in (signature.inputs, signature.outputs)
        )
        tensors = enumerate(self._graph.tensors)
        self._constants = {at: x for at, item in tensors if (x := self._data(item)) is not None}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        values = dict(self._constants)
        values |= {at: self._stored(at, x) for at, x in zip(self._inputs, inputs, strict=True)}
        for node in self._graph.operators:
            name = flatbuffer_utils.opcode_to_name(self._file, node.opcodeIndex)
            if name not in OPERATORS:
                raise NotImplementedError(f"the operator {name} has no rule")
            if name in MOVERS and self._keeps_its_grid(node):
                operands: list[Any] = [values[at] for at in node.inputs]
                values[node.outputs[0]] = OPERATORS[name](node.builtinOptions, *operands)
                continue
            operands = [None if at < 0 else self._real(at, values[at]) for at in node.inputs]
            result = OPERATORS[name](node.builtinOptions, *operands)
            results = [result] if isinstance(result, Tensor) else result
            for at, x in zip(node.outputs, results, strict=True):
                values[at] = self._stored(at, activated(node.builtinOptions, x))
        return tuple(self._real(at, values[at]) for at in self._outputs)

    def _keeps_its_grid(self, node: Any) -> bool:
        first, last = (self._graph.tensors[x[0]].quantization for x in (node.inputs, node.outputs))
        if not (first and last) or first.scale is None or last.scale is None:
            return False
        return [*first.scale, *first.zeroPoint] == [*last.scale, *last.zeroPoint]

    def _data(self, tensor: Any) -> Tensor | None:
        data, kind = self._file.buffers[tensor.buffer].data, _type_of(tensor)
        shape = [] if tensor.shape is None else list(tensor.shape)
        if data is None or not len(data):  # An empty one is the shape of a scalar.
            return torch.empty(shape, dtype=torch.int32) if 0 in shape else None
        if kind == "int4":  # The first value of a byte is in its low bits.
            packed = np.frombuffer(data, np.int8)
            codes = np.stack([packed << 4, packed], -1).ravel() >> 4
            return torch.tensor(codes[: np.prod(shape, dtype=int)]).reshape(shape)
        return torch.tensor(np.frombuffer(data, kind)).reshape(shape)

    def _stored(self, at: int, real: Tensor) -> Tensor:
        tensor = self._graph.tensors[at]
        dtype = getattr(torch, _type_of(tensor))
        if (grid := tensor.quantization) is None or grid.scale is None:
            return real.to(dtype)
        parameters = float(grid.scale[0]), int(grid.zeroPoint[0]), *_limits(dtype)
        codes: Tensor = qd.quantize_per_tensor(real, *parameters)
        return codes

    def _real(self, at: int, codes: Tensor) -> Any:
        if (grid := self._graph.tensors[at].quantization) is None:
            return codes
        if blocks := grid.details:
            scales = self._constants[blocks.scales].float().reshape(len(codes), -1)
            rest = *_limits(codes.dtype), blocks.blockSize, torch.float32
            return qd.dequantize_per_channel_group(codes, scales, None, *rest)
        if grid.scale is None:
            return codes
        scales, zero_points = torch.tensor(grid.scale), torch.tensor(grid.zeroPoint)
        if codes.dtype == torch.int64:  # It is the bias of a layer with int16 activations.
            return (codes.double() * scales).float()
        if len(scales) == 1:
            parameters = float(scales), int(zero_points), *_limits(codes.dtype)
            return qd.dequantize_per_tensor(codes, *parameters)
        axis = grid.quantizedDimension
        return qd.dequantize_per_channel(codes, scales, zero_points, axis, *_limits(codes.dtype))


def _type_of(tensor: Any) -> str:
    return str(flatbuffer_utils.type_to_name(tensor.type)).lower()


def _limits(dtype: torch.dtype) -> tuple[int, int, torch.dtype]:
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype
