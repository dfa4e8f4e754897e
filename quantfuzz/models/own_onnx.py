"""Finds PyTorch's layers in the user's own ONNX file, and makes that file return them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from quantfuzz.checking.onnx_export import plain_session
from quantfuzz.core.errors import SetupError
from quantfuzz.models import samples
from quantfuzz.models.subject import Subject
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.arrays import as_array
from quantfuzz.oracle.calling import flat_tensors, run_plainly
from quantfuzz.oracle.readings import Dataflow
from quantfuzz.oracle.recorder import Recording, merge

# The ops that give codes, and where among their inputs the scale is. The zero point follows it.
_SCALE_AT = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6}
# Drift blurs the distance between two tensors. Within this factor, their order decides instead.
_AS_NEAR = 1.5
_RELATED = 0.5  # a tensor with a wrong scale is nearer than this share of the values' size


@dataclass(frozen=True)
class _Tap:
    operands: tuple[str, ...]  # the names of the codes, the scale and the zero point
    shape: tuple[int, ...]
    dtype: str  # as it is returned

    @property
    def is_dequantized(self) -> bool:
        return self.dtype == "float32" and len(self.operands) > 1


@dataclass(frozen=True)
class OwnOnnx:
    path: Path
    input_shapes: Sequence[tuple[int, ...]]
    tensors: Mapping[int, _Tap]  # by layer

    def save(self, kept: Sequence[int], path: Path) -> None:
        model = self.load()
        for at in kept:
            tap, name = self.tensors[at], f"quantfuzz_layer_{at}"
            op, count = ("DequantizeLinear", 3) if tap.is_dequantized else ("Identity", 1)
            model.graph.node.append(helper.make_node(op, tap.operands[:count], [name]))
            dtype = helper.np_dtype_to_tensor_dtype(np.dtype(tap.dtype))
            model.graph.output.append(helper.make_tensor_value_info(name, dtype, tap.shape))
        onnx.save(model, path)

    def load(self) -> Any:
        """With the names and the fixed shapes that an export by quantfuzz has for its inputs."""
        try:
            model = onnx.load(self.path, format="protobuf")
        except Exception as error:
            raise self.refusal(f"is damaged, or no ONNX file ({samples.cause(error)})") from None
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [item for item in model.graph.input if item.name not in weights]
        if len(inputs) != len(self.input_shapes):
            raise self.refusal(f"has {len(inputs)} inputs, and the model {len(self.input_shapes)}")
        names = {item.name: f"input{at}" for at, item in enumerate(inputs)}
        for item, shape in zip(inputs, self.input_shapes, strict=True):
            dims = item.type.tensor_type.shape.dim
            fixed = tuple(dim.dim_value or size for dim, size in zip(dims, shape, strict=False))
            if fixed != shape or len(dims) != len(shape):
                declared = tuple(dim.dim_value or dim.dim_param for dim in dims)
                raise self.refusal(f"takes the shape {declared}, and the input has {shape}")
            for dim, size in zip(dims, shape, strict=True):
                dim.dim_value = size
            item.name = names[item.name]
        _rename(model.graph, names)
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        return model

    def refusal(self, problem: str) -> SetupError:
        return SetupError(f"{self.path} {problem}; export this model again, on this input")


def _rename(graph: Any, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)


@dataclass(frozen=True)
class _Seen:
    """A quantized tensor of either side, on the first input."""

    key: Any  # a layer, or a tensor's operands
    codes: NDArray[Any]
    scale: float
    zero_point: int

    @property
    def real(self) -> NDArray[Any]:
        return (self.codes.astype(np.float32) - self.zero_point) * np.float32(self.scale)


def matched(path: Path, survey: Survey, subject: Subject) -> Survey:
    """The survey, in which only the layers that the file has can be returned."""
    args = subject.samples[0]
    arrays = [np.ascontiguousarray(as_array(tensor)) for tensor in flat_tensors(args)]
    export = OwnOnnx(path, [array.shape for array in arrays], {})
    model, own = export.load(), sum(layer.output is not None for layer in survey.layers)
    if len(model.graph.output) != own:
        raise export.refusal(f"has {len(model.graph.output)} outputs, and the model {own}")
    if not any(
        node.op_type.startswith(("Q", "Dequantize", "Dynamic")) for node in model.graph.node
    ):
        raise SetupError(f"{path} is not quantized; export the model after converting it")
    try:
        theirs = _tensors_of_file(model, arrays)
    except Exception as error:  # the converter may still take it
        remark = f"onnxruntime cannot run {path} to find its layers ({samples.cause(error)})."
        return replace(survey, export=export, remark=remark)
    ours, taps = list(_tensors_of_model(survey, subject)), {}
    for is_candidate in (_on_one_grid, _related):
        for layer, tensor in _pairs(ours, theirs, is_candidate):
            is_native = survey.layers[layer.key].form == "dequantize"
            dtype = "float32" if is_native else tensor.codes.dtype.name
            taps[layer.key] = _Tap(tensor.key, tensor.codes.shape, dtype)
    missing = len(set(survey.inner) - taps.keys())
    remark = f"{missing} layers have no tensor in {path}, and are judged with the next that has."
    export = replace(export, tensors={at: taps[at] for at in survey.inner if at in taps})
    return replace(survey, export=export, remark=remark if missing else survey.remark)


def alone(survey: Survey, subject: Subject) -> Survey:
    """The survey of a model that is the file itself, whose sites have the names of its tensors."""
    model, args, inner = subject.model, subject.samples[0], survey.inner
    tensors = run_plainly(survey.returning(inner, subject), args)[::-1]
    taps = {
        at: _Tap((model.name_of(survey.layers[at].site),), tuple(x.shape), as_array(x).dtype.name)
        for at, x in zip(inner[::-1], tensors, strict=False)
    }
    return replace(survey, export=OwnOnnx(model.path, [tuple(x.shape) for x in args], taps))


def _tensors_of_model(survey: Survey, subject: Subject) -> Iterator[_Seen]:
    args = subject.samples[0]
    [trace] = merge([Recording(survey.returning(survey.inner, subject), args)])
    flow, further = Dataflow(trace), iter(trace.outputs[len(trace.outputs) - len(survey.inner) :])
    for at, layer in enumerate(survey.layers):
        ref = next(further) if layer.output is None else trace.outputs[layer.output]
        reading = ref and flow.reading(ref)
        if reading and (grid := reading.grid) and grid.axis is None and not reading.ref.constant:
            values = trace.values[reading.ref.index][0].numpy()
            yield _Seen(at, values, grid.scales[0], int(grid.zero_points[0]))


def _tensors_of_file(model: Any, arrays: Sequence[NDArray[Any]]) -> list[_Seen]:
    varying, found = {item.name for item in model.graph.input}, []
    for node in model.graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
            if (at := _SCALE_AT.get(node.op_type)) is not None:
                found.append((node.output[0], *filter(None, node.input[at : at + 2])))
    names = list(dict.fromkeys(name for operands in found for name in operands))
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    feed = {f"input{at}": array for at, array in enumerate(arrays)}
    values = dict(zip(names, plain_session(model).run(names, feed), strict=True))
    return [
        _Seen(key, values[key[0]], values[key[1]].item(), sum(values[x].item() for x in key[2:]))
        for key in found
        if values[key[1]].size == 1
    ]


def _on_one_grid(layer: _Seen, tensor: _Seen) -> bool:
    same_codes = (layer.zero_point, layer.codes.dtype) == (tensor.zero_point, tensor.codes.dtype)
    return same_codes and math.isclose(layer.scale, tensor.scale, rel_tol=1e-6)


def _related(layer: _Seen, tensor: _Seen) -> bool:
    """Such a tensor is the layer's, and has been given another scale by mistake."""
    rescaled = not math.isclose(layer.scale, tensor.scale, rel_tol=1e-6)
    return rescaled and _distance(layer, tensor) < _RELATED * float(abs(layer.real).mean())


def _distance(layer: _Seen, tensor: _Seen) -> float:
    return float(abs(layer.real - tensor.real).mean())


def _pairs(
    ours: list[_Seen], theirs: list[_Seen], is_candidate: Callable[[_Seen, _Seen], bool]
) -> Iterator[tuple[_Seen, _Seen]]:
    """Takes the pairs out of both lists. From the end, as an export that merges keeps the last."""
    distances = {
        (layer.key, tensor.key): _distance(layer, tensor)
        for layer in ours
        for tensor in theirs
        if layer.codes.shape == tensor.codes.shape and is_candidate(layer, tensor)
    }
    for at, layer in reversed(list(enumerate(ours))):
        for place, tensor in reversed(list(enumerate(theirs))):
            if (distance := distances.get((layer.key, tensor.key))) is None:
                continue
            rivals = [x for (a, b), x in distances.items() if layer.key == a or tensor.key == b]
            if distance <= _AS_NEAR * min(rivals):
                yield ours.pop(at), theirs.pop(place)
                distances = {
                    k: x for k, x in distances.items() if layer.key != k[0] and tensor.key != k[1]
                }
                break
