"""Elementwise kernels that are compiled once in a process, and then serve every graph.

Three quarters of a quantized graph's calls are elementwise, and differ from those of earlier
graphs only in their shape and their scalars. TVM's own definitions are compiled for flat tensors
of any length, with the scalars as arguments. A reshape needs no kernel at all.
"""

import math
from collections.abc import Callable
from typing import Any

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

_names: dict[tuple[Any, ...], str] = {}


def with_shared_kernels(module: Any, compile_kernel: Compile) -> Any:
    """The module, with calls to registered functions in place of its elementwise ops."""
    rewriter, module = _Rewriter(compile_kernel), module.clone()
    for name, function in list(module.functions_items()):
        if isinstance(function, relax.Function):
            module[name] = rewriter.visit_expr(function)
    return module


def _shape(value: Any) -> tuple[int, ...] | None:
    shape = getattr(value.ty, "shape", None)
    if not isinstance(shape, relax.ShapeExpr):
        return None
    static = all(isinstance(size, tvm.tirx.IntImm) for size in shape.values)
    return tuple(int(size) for size in shape.values) if static else None


def _viewed(value: Any, shape: tuple[int, ...]) -> Any:
    ty = relax.TensorType(shape, value.ty.dtype)
    return relax.call_pure_packed("vm.builtin.reshape", value, relax.ShapeExpr(shape), ty_args=ty)


@relax.expr_functor.mutator
class _Rewriter(relax.PyExprMutator):  # type: ignore[misc]
    def __init__(self, compile_kernel: Compile) -> None:
        super().__init__()
        self._compile_kernel = compile_kernel

    def visit_call_(self, call: Any) -> Any:
        op = getattr(call.op, "name", None)
        if op == "relax.reshape" and (shape := _shape(call)) is not None:
            return _viewed(call.args[0], shape)
        if op not in _ELEMENTWISE:
            return call
        shape, shapes = _shape(call), [_shape(arg) for arg in call.args]
        per_channel = "quantize" in op and shapes[1:] != [(), ()]
        if not shape or per_channel or not all(item in (shape, ()) for item in shapes):
            return call
        flat, emit = (math.prod(shape),), self.builder_.emit
        args = [
            emit(_viewed(arg, flat)) if len(own) > 1 else arg  # type: ignore[arg-type]
            for arg, own in zip(call.args, shapes, strict=True)
        ]
        name = self._kernel(call, [bool(item) for item in shapes])
        result = relax.call_dps_packed(name, args, relax.TensorType(flat, call.ty.dtype))
        return _viewed(emit(result), shape) if len(shape) > 1 else result

    def _kernel(self, call: Any, are_flat: list[bool]) -> str:
        dtypes = [str(value.ty.dtype) for value in (*call.args, call)]
        key = (call.op.name, *dtypes, *are_flat)
        if key not in _names:
            length, builder = tvm.tirx.Var("length", "int64"), relax.BlockBuilder()
            params = [
                relax.Var(f"x{at}", relax.TensorType((length,) * is_flat, dtypes[at]))
                for at, is_flat in enumerate(are_flat)
            ]
            if "quantize" in call.op.name:  # the axis has to exist, though it is not used
                op = getattr(relax.op, call.op.name.removeprefix("relax."))
                flat_call = op(*params, axis=0, out_dtype=dtypes[-1])
            else:
                flat_call = relax.Call(call.op, params, call.attrs)
            with builder.function("main", params):
                builder.emit_func_output(builder.emit(flat_call))
            functions = relax.transform.LegalizeOps()(builder.get()).functions.values()
            [kernel] = (item for item in functions if isinstance(item, tvm.tirx.PrimFunc))
            built = self._compile_kernel(kernel.with_attr("global_symbol", "kernel"))
            name = f"quantfuzz.kernel{len(_names)}"
            tvm.register_global_func(name, built["kernel"], override=True)
            _names[key] = name
        return _names[key]
