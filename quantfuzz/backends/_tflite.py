"""What the backends that use litert-torch share: its scheme, and calls into its file."""

import math
from typing import Any

# pip refuses them together: litert-torch pins a typing-extensions that TVM cannot use.
INSTALL = "pip install litert-torch tflite && pip install -U typing-extensions pydantic"
_MOST_TERMS = 2**31 // (255 * 127)  # that its int32 accumulator is sure to hold


def _terms(node: Any) -> int:
    """The most products that a layer adds up for one result."""
    first, *rest = node.shapes[-1]
    if node.op.startswith("conv_transpose"):
        return int(first // node.args["groups"] * math.prod(rest[1:]))
    return 0 if node.op.startswith("embedding") else int(math.prod(rest))


def is_exportable(node: Any) -> bool:
    """By TFLite's specification: signed codes over their whole range, and symmetric weights."""
    if node.args.get("alpha", 1) != 1:  # litert-torch has no alpha
        return False
    weights = [x for x in node.schemes if x.role == "weight"]
    if weights and _terms(node) > _MOST_TERMS:
        return False
    is_plain = all(x.dtype == "int8" and not x.dynamic for x in node.schemes)
    is_whole = all(
        (x.quant_min, x.quant_max) == (-128, 127) for x in node.schemes if x not in weights
    )
    return is_plain and is_whole and all(x.symmetric for x in weights)


def in_signature_order(file: Any, run: Any) -> Any:
    """The frontend keeps the order of the graph's tensors, which is not that of the model's."""
    signature, graph = file.SignatureDefs(0), file.Subgraphs(0)

    def numbered(items: Any, count: int) -> dict[int, int]:
        return {
            int(x.Name().rpartition(b"_")[2]): x.TensorIndex() for x in map(items, range(count))
        }

    places = {x: at for at, x in numbered(signature.Inputs, signature.InputsLength()).items()}
    outputs = sorted(numbered(signature.Outputs, signature.OutputsLength()).items())

    def ordered(*xs: Any) -> list[Any]:
        ys = run(*(xs[places[x]] for x in graph.InputsAsNumpy()))
        by_tensor = dict(zip(graph.OutputsAsNumpy(), ys, strict=True))
        return [by_tensor[x] for _, x in outputs]

    return ordered


def interpreter(content: bytes, kernels: str) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = {
        "reference": OpResolverType.BUILTIN_REF,
        "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        "xnnpack": OpResolverType.BUILTIN,
    }[kernels]
    litert = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    litert.allocate_tensors()
    return litert


def undelegated(litert: Any) -> list[str]:
    """The ops that run outside XNNPACK, whose nodes are listed after those that they replace."""
    makers = {x: op for op in litert._get_ops_details() for x in op["outputs"]}
    needed, ops = [x["index"] for x in litert.get_output_details()], {}
    while needed:
        if (op := makers.get(needed.pop())) and op["index"] not in ops:
            ops[op["index"]] = op["op_name"]
            needed += list(op["inputs"])
    return [name.lower() for _, name in sorted(ops.items()) if name != "DELEGATE"]


def signature_of(litert: Any) -> Any:
    """On floats. A static quantizer's file takes and gives codes, on the grids that it states.

    Its indices may be int32.
    """
    import torch

    runner = litert.get_signature_runner()
    inputs, outputs = runner.get_input_details(), runner.get_output_details()

    def through(op: Any, x: Any, end: dict[str, Any]) -> Any:
        if not end["quantization"][0]:
            return x
        codes = torch.iinfo(dtype := getattr(torch, end["dtype"].__name__))
        return op(torch.tensor(x), *end["quantization"], codes.min, codes.max, dtype).numpy()

    def run(*xs: Any) -> list[Any]:
        qd, given = torch.ops.quantized_decomposed, {f"args_{at}": x for at, x in enumerate(xs)}
        ys = runner(
            **{
                k: through(qd.quantize_per_tensor, given[k], x).astype(x["dtype"])
                for k, x in inputs.items()
            }
        )
        names = (f"output_{at}" for at in range(len(ys)))
        return [through(qd.dequantize_per_tensor, ys[k], outputs[k]) for k in names]

    return run


def on_litert(content: bytes, *xs: Any) -> Any:
    return signature_of(interpreter(content, "reference"))(*xs)
