"""Elementwise kernels that are compiled once in a process, and then serve every graph.

Three quarters of a quantized graph's calls are elementwise, and differ from those of earlier
graphs only in their shape and their scalars. TVM's own definitions are compiled for tensors of
three axes of any size, with the scalars as arguments. An operand may run along the middle axis
alone, as a bias or a scale for each channel does. A reshape needs no kernel at all.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import tvm
from tvm import relax

_ELEMENTWISE = {
    f"relax.{name}"
    for name in (
        *("quantize", "dequantize", "astype", "round", "floor", "negative", "nn.relu"),
        *("add", "subtract", "multiply", "divide", "minimum", "maximum"),
        *("exp", "tanh", "sigmoid", "nn.silu", "nn.gelu", "nn.gelu_tanh"),
    )
}

Compile = Callable[[Any], Any]  # from a module of one PrimFunc to an executable

Shape = tuple[int, ...]
Kind = Literal["whole", "channels", "scalar"]  # how much of the result an operand spans

_names: dict[tuple[Any, ...], str] = {}


def with_shared_kernels(module: Any, compile_kernel: Compile) -> Any:
    """The module, with calls to registered functions in place of its elementwise ops."""
    rewriter, module = _Rewriter(compile_kernel), module.clone()
    for name, function in list(module.functions_items()):
        if isinstance(function, relax.Function):
            module[name] = rewriter.visit_expr(function)
    return module


def _shape(value: Any) -> Shape | None:
    shape = getattr(value.ty, "shape", None)
    if not isinstance(shape, relax.ShapeExpr):
        return None
    static = all(isinstance(size, tvm.tirx.IntImm) for size in shape.values)
    return tuple(int(size) for size in shape.values) if static else None


def _viewed(value: Any, shape: Shape) -> Any:
    ty = relax.TensorType(shape, value.ty.dtype)
    return relax.call_pure_packed("vm.builtin.reshape", value, relax.ShapeExpr(shape), ty_args=ty)


def _spans(call: Any, shape: Shape, shapes: list[Any]) -> tuple[list[Kind], int, int] | None:
    """Each operand's kind, and the result's axes that are channels. None if it does not fit."""
    if "quantize" in call.op.name:
        axis = call.attrs.axis % len(shape)
        kinds: list[Kind] = ["whole", *("channels" if own else "scalar" for own in shapes[1:])]
        return (kinds, axis, axis + 1) if {*shapes[1:]} <= {(), (shape[axis],)} else None
    kinds = ["whole" if own == shape else "channels" if own else "scalar" for own in shapes]
    if "channels" not in kinds:
        return kinds, 0, 0
    own = shapes[kinds.index("channels")]
    own = (1,) * (len(shape) - len(own)) + own
    axes = [axis for axis, size in enumerate(own) if size != 1]
    start, stop = (axes[0], axes[-1] + 1) if axes else (0, 0)
    return (
        (kinds, start, stop) if "whole" in kinds and own[start:stop] == shape[start:stop] else None
    )


def _view(op: str, kind: Kind, outer: Any, channels: Any, inner: Any) -> tuple[Any, ...]:
    if kind == "channels":
        return (channels,) if "quantize" in op else (channels, 1)
    return (outer, channels, inner) if kind == "whole" else ()


@relax.expr_functor.mutator
class _Rewriter(relax.PyExprMutator):  # type: ignore[misc]
    def __init__(self, compile_kernel: Compile) -> None:
        super().__init__()
        self._compile_kernel = compile_kernel

    def visit_call_(self, call: Any) -> Any:
        op = getattr(call.op, "name", None)
        if op == "relax.reshape" and (shape := _shape(call)) is not None:
            return _viewed(call.args[0], shape)
        # In half precision, a TVM op may give another dtype than it declares.
        if op not in _ELEMENTWISE or any("float16" in str(arg.ty) for arg in call.args):
            return call
        shape, shapes = _shape(call), [_shape(arg) for arg in call.args]
        if not shape or None in shapes or not (spans := _spans(call, shape, shapes)):
            return call
        kinds, start, stop = spans
        sizes = [math.prod(part) for part in (shape[:start], shape[start:stop], shape[stop:])]
        args = [
            arg if kind == "scalar" else self.builder_.emit(_viewed(arg, _view(op, kind, *sizes)))
            for arg, kind in zip(call.args, kinds, strict=True)
        ]
        ty = relax.TensorType(sizes, call.ty.dtype)
        result = relax.call_dps_packed(self._kernel(call, kinds), args, ty)
        return _viewed(self.builder_.emit(result), shape)

    def _kernel(self, call: Any, kinds: list[Kind]) -> str:
        op, dtypes = call.op.name, [str(value.ty.dtype) for value in (*call.args, call)]
        key = (op, *dtypes, *kinds)
        if key not in _names:
            sizes = [tvm.tirx.Var(name, "int64") for name in ("outer", "channels", "inner")]
            params = [
                relax.Var(f"x{at}", relax.TensorType(_view(op, kind, *sizes), dtypes[at]))
                for at, kind in enumerate(kinds)
            ]
            if "quantize" in op:
                function = getattr(relax.op, op.removeprefix("relax."))
                general = function(*params, axis=1, out_dtype=dtypes[-1])
            else:
                general = relax.Call(call.op, params, call.attrs)
            builder = relax.BlockBuilder()
            with builder.function("main", params):
                builder.emit_func_output(builder.emit(general))
            functions = relax.transform.LegalizeOps()(builder.get()).functions.values()
            [kernel] = (item for item in functions if isinstance(item, tvm.tirx.PrimFunc))
            built = self._compile_kernel(kernel.with_attr("global_symbol", "kernel"))
            name = f"quantfuzz.kernel{len(_names)}"
            tvm.register_global_func(name, built["kernel"], override=True)
            _names[key] = name
        return _names[key]
