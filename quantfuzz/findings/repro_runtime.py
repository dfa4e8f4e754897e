"""The lines of a repro.py that holds the converted file, and so needs only the runtime."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any

from quantfuzz.core.job import Runner
from quantfuzz.core.verdict import OVERWRITTEN, Verdict
from quantfuzz.findings import repro_check
from quantfuzz.findings.repro_model import literal
from quantfuzz.runners.places import Shipment

_LARGEST_FILE = 200_000  # bytes; a script that builds the model is then the better report


def lines(
    shipment: Shipment, verdict: Verdict, runner: Runner | None
) -> tuple[list[str], list[str]] | None:
    """Give the lines that write the file, and those that load, run and compare."""
    has_own_arrays = "restored" not in verdict.transcript.adapters
    is_judged = verdict.bounds is not None or (
        verdict.got is not None and verdict.symptom == "shape"
    )
    if verdict.name == "mismatch" and not (has_own_arrays and is_judged):
        return None
    if sum(map(len, shipment.files.values())) > _LARGEST_FILE or verdict.symptom == OVERWRITTEN:
        return None
    has_onnx = not runner or "onnx" in runner.versions
    is_onnx = shipment.main.endswith(".onnx") and len(shipment.files) == 1
    built = list(onnx_lines(shipment.files[shipment.main])) if is_onnx and has_onnx else []
    samples = (f"[{', '.join(literal(x, 'np') for x in sample)}]" for sample in shipment.samples)
    set_up = [*(built or _embedded(shipment)), f"inputs = [{', '.join(samples)}]"]
    test = [
        f"run = load(converted, {dict(shipment.options)!r})",
        "results = [run(*xs) for xs in inputs]",
    ]
    if verdict.name != "mismatch":
        return set_up, test
    test.append(f"got = results[{verdict.sample}][{verdict.output}]")
    if verdict.bounds is None:
        return set_up, [*test, f"assert got.shape == {verdict.expected.shape}, got.shape"]
    right = literal(verdict.expected, "np") if repro_check.pytorch_is_right(verdict) else None
    return set_up, [*test, *repro_check.comparison(verdict, right, verdict.expected, "np")]


def _embedded(shipment: Shipment) -> Iterator[str]:
    yield "folder = pathlib.Path(tempfile.mkdtemp())"
    for name, content in shipment.files.items():
        if "/" in name:
            yield f"(folder / {name!r}).parent.mkdir(parents=True, exist_ok=True)"
        text = base64.b64encode(zlib.compress(content, 9))
        yield f"(folder / {name!r}).write_bytes(zlib.decompress(base64.b64decode({text!r})))"
    yield f"converted = str(folder / {shipment.main!r})"


def onnx_lines(content: bytes) -> Iterator[str]:
    """Write an ONNX file as calls of onnx.helper. It yields nothing for one with sub-graphs."""
    import onnx

    graph = (model := onnx.load_from_string(content)).graph
    ends = [*graph.input, *graph.output]
    has_graphs = any(x.HasField("g") for node in graph.node for x in node.attribute)
    if has_graphs or model.functions or not all(x.type.HasField("tensor_type") for x in ends):
        return

    def value(item: Any) -> str:
        if not isinstance(item, onnx.TensorProto):
            return f"float('{item}')" if str(item).lstrip("-") in ("inf", "nan") else repr(item)
        if (array := onnx.numpy_helper.to_array(item)).dtype.isbuiltin == 1:
            return f"numpy_helper.from_array({literal(array, 'np')}, {item.name!r})"
        about = f"{item.name!r}, {item.data_type}, {list(item.dims)}"
        content = onnx.numpy_helper.from_array(array).raw_data
        return f"helper.make_tensor({about}, {content!r}, raw=True)"

    def end(item: Any) -> str:
        kind = item.type.tensor_type
        sizes = [
            x.dim_value if x.HasField("dim_value") else x.dim_param or None for x in kind.shape.dim
        ]
        name = onnx.TensorProto.DataType.Name(kind.elem_type)
        shape = sizes if kind.HasField("shape") else None
        return f"helper.make_tensor_value_info({item.name!r}, TensorProto.{name}, {shape})"

    yield "from onnx import TensorProto, helper, numpy_helper"
    yield "nodes = ["
    for node in graph.node:
        given = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
        given |= {"domain": node.domain} if node.domain else {}
        keywords = "".join(f", {name}={value(x)}" for name, x in given.items())
        ends_of_node = f"{list(node.input)}, {list(node.output)}"
        yield f"    helper.make_node({node.op_type!r}, {ends_of_node}{keywords}),"
    yield "]"
    yield f"constants = [{', '.join(map(value, graph.initializer))}]"
    inputs, outputs = (", ".join(map(end, items)) for items in (graph.input, graph.output))
    yield f"graph = helper.make_graph(nodes, 'graph', [{inputs}], [{outputs}], constants)"
    opsets = ", ".join(
        f"helper.make_opsetid({x.domain!r}, {x.version})" for x in model.opset_import
    )
    file = f"helper.make_model(graph, opset_imports=[{opsets}], ir_version={model.ir_version})"
    yield f"converted = {file}.SerializeToString()"
