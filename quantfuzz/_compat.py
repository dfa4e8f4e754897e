"""The private and version-dependent PyTorch APIs that the harness uses."""

import ctypes
import importlib
import pkgutil
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from quantfuzz.generators._compat import DECOMPOSED_IMPORT
from quantfuzz.generators._compat import jit as jit_name

__all__ = ["jit", "jit_name", "tree_map"]

IMPORT_TREE_LEAVES = "from torch.utils._pytree import tree_leaves"


def jit(function: str) -> Any:
    """A TorchScript function, public or not."""
    return pkgutil.resolve_name(jit_name(function))


def tree_map(function: Any, tree: Any) -> Any:
    from torch.utils._pytree import tree_map

    return tree_map(function, tree)


def tree_leaves(tree: Any) -> list[Any]:
    from torch.utils._pytree import tree_leaves

    return tree_leaves(tree)


def register_decomposed_ops() -> None:
    importlib.import_module(DECOMPOSED_IMPORT.removeprefix("import "))


def quantized_like(codes: Any, like: Any) -> Any:
    import torch

    return torch._make_per_tensor_quantized_tensor(codes, like.q_scale(), like.q_zero_point())


def version_of(tensor: Any) -> int:
    """Count the changes that were made to it in place."""
    return int(tensor._version)


def any_size_may_be_one(is_so: bool) -> Any:
    """In this `with`, an export does not take a dynamic size for fixed because it is 0 or 1."""
    from torch.fx.experimental import _config

    return _config.patch(backed_size_oblivious=is_so)  # type: ignore[attr-defined]


def unguarded(program: Any) -> Any:
    """Give its module without the checks that a dynamic size is not 1, which no converter makes."""
    return program.module(check_guards=False)


def graph_module(original: Any, graph: Any, outputs: int) -> Any:
    """A module like `original` for an edited copy of its graph, which returns a flat tuple."""
    import torch
    from torch.utils._pytree import tree_structure

    if info := getattr(graph._codegen, "pytree_info", None):  # an exported graph has its own
        graph._codegen.pytree_info = info._replace(out_spec=tree_structure((0,) * outputs))
    module = torch.fx.GraphModule(original, graph)
    module.meta.update(original.meta)
    return module


def in_graph_order(module: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """What an FX interpreter takes: the keyword inputs after the others, as the graph has them."""
    if not kwargs:
        return list(args)
    info = getattr(module.graph._codegen, "pytree_info", None)
    names = (
        info.orig_args if info else [x.target for x in module.graph.find_nodes(op="placeholder")]
    )
    return [*args, *(kwargs[name] for name in names[len(args) :] if name in kwargs)]


def input_sizes(program: Any) -> list[list[Any]]:
    """List the sizes of an exported program's input tensors. A dynamic one is an expression."""
    import torch

    names = program.graph_signature.user_inputs
    values = [x.meta["val"] for x in program.graph.find_nodes(op="placeholder") if x.name in names]
    return [
        [size if isinstance(size, int) else size.node.expr for size in value.shape]
        for value in values
        if isinstance(value, torch.Tensor)
    ]


def stand_in_for(serialized_name: str) -> None:
    """Lets a saved program load without the class of a container, such as a ModelOutput."""
    from torch.utils._pytree import SERIALIZED_TYPE_TO_PYTHON_TYPE, register_pytree_node

    if serialized_name in SERIALIZED_TYPE_TO_PYTHON_TYPE:
        return
    kind = type(serialized_name.rpartition(".")[2], (list,), {"context": None})

    def unflatten(values: Any, context: Any) -> Any:
        container = kind(values)
        container.context = context
        return container

    register_pytree_node(
        kind, lambda x: (list(x), x.context), unflatten, serialized_type_name=serialized_name
    )


@contextmanager
def without_cpp_warnings() -> Iterator[None]:
    """Those that PyTorch writes straight to stderr, where Python's filters do not reach."""
    import torch

    library = next((Path(torch.__file__).parent / "lib").glob("libc10.*"))
    level = ctypes.c_int.in_dll(ctypes.CDLL(str(library)), "FLAGS_caffe2_log_level")
    before, level.value = level.value, max(level.value, 2)  # errors
    try:
        yield
    finally:
        level.value = before


def load_torchscript(path: Path) -> tuple[Any, list[tuple[int, ...] | None]]:
    """The module, and the shape of each argument that was a float32 tensor when it was traced."""
    import torch

    module = jit("load")(str(path), map_location="cpu", _restore_shapes=True)
    kinds = [value.type() for value in module.forward.graph.inputs()][1:]
    return module, [
        tuple(kind.sizes() or ())
        if isinstance(kind, torch.TensorType) and kind.scalarType() == "Float"
        else None
        for kind in kinds
    ]


def script_method(module: Any, name: str) -> Any:
    """In a module that was traced and not saved, the attribute is a Python function."""
    return module._c._get_method(name)


def script_module(original: Any, graph: Any) -> Any:
    """A module that runs an edited copy of `original.forward.graph`, and can be saved.

    A method's return type is fixed, so the graph goes into a new module around the original.
    """
    import torch

    torch._C._jit_pass_inline(graph)
    names = {**vars(typing), "Tensor": torch.Tensor}
    names["body"] = torch._C._create_function_from_graph("body", graph)
    shell = type("Instrumented", (torch.nn.Module,), {})()  # a class has only one forward
    shell.eval().model = torch.jit._recursive.wrap_cpp_module(original._c)  # a frozen one too
    module = jit("script")(shell)
    arguments = original.forward.schema.arguments[1:]
    declared = [
        f"x{at}: {argument.type.annotation_str}"
        + (f" = {argument.default_value!r}" if argument.has_default_value() else "")
        for at, argument in enumerate(arguments)
    ]
    passed = ", ".join(f"x{at}" for at in range(len(arguments)))
    source = f"def forward(self, {', '.join(declared)}):\n    return body(self.model, {passed})\n"
    module._c._define(module._concrete_type, source, names.get)
    torch._C._jit_pass_inline(module.forward.graph)
    return module
