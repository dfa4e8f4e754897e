"""The entry point: checks the arguments, and hands the model to the reader for its kind."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import tvm
from tvm import relax

from qrelax import _compat, dispatch, sizes
from qrelax.builder import Builder
from qrelax.errors import UnsupportedError
from qrelax.read_python import read_python
from qrelax.read_torchscript import read_torchscript
from qrelax.value import Quantization, Value, dtype_name


def from_pytorch(
    model: torch.nn.Module | torch.export.ExportedProgram,
    example_inputs: Sequence[Any],
    *,
    keep_quantized_weight: bool = True,
    keep_params_as_input: bool = False,
    dynamic_batch: bool = False,
) -> tvm.IRModule:
    """Convert a quantized PyTorch model to a Relax module.

    `main` takes the model's input tensors and returns a tuple of its output tensors, both flat
    and in pytree order. A quantized tensor travels as its integer codes.

    Args:
        model: An eager module, an FX graph, an exported program or a TorchScript module.
        example_inputs: The model's arguments. Only their shapes, dtypes and quantization matter.
        keep_quantized_weight: Store weights as integers. If false, store floats and quantize
            them in the graph.
        keep_params_as_input: Make the weights further parameters of `main`, with their values
            in its `params` attribute, for `relax.frontend.detach_params`.
        dynamic_batch: Make the first dimension of every input one shared symbolic size.

    Raises:
        UnsupportedError: The model holds an op or construct that qrelax declines.
        TypeError: `model` is no model, or `example_inputs` are not its arguments.
        ValueError: The model is in training mode, or cannot take inputs like these.
    """
    module = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    _check_model(module)
    _check_inputs(module, example_inputs)

    def body() -> list[relax.Expr]:
        args = _compat.tree_map(lambda leaf: _input(leaf, dynamic_batch), tuple(example_inputs))
        if isinstance(module, _compat.ScriptModule):
            result = read_torchscript(_compat.forward_method(module), args, {})
        else:
            result = read_python(module, args)
        return [_output(leaf) for leaf in _compat.tree_leaves(result) if leaf is not None]

    with torch.no_grad():
        return Builder(keep_quantized_weight, keep_params_as_input).build(body)


def _check_model(model: object) -> None:
    if isinstance(model, Mapping):
        raise TypeError("model is a state_dict, which has no graph. Load it into its module first")
    if not isinstance(model, torch.nn.Module):
        raise TypeError(
            f"model must be a torch.nn.Module or an ExportedProgram, not {type(model).__name__}"
        )
    for name, module in model.named_modules():
        # The quantized batch norms ignore their training flag.
        if (
            isinstance(module, _compat.BatchNorm)
            and module.training
            and not hasattr(module, "scale")
        ):
            raise ValueError(f"batch norm `{name}` is in training mode. Call model.eval() first")


def _check_inputs(model: torch.nn.Module, inputs: object) -> None:
    if not isinstance(inputs, tuple | list):
        raise TypeError(
            f"example_inputs must be a tuple of the model's arguments, not {type(inputs).__name__}"
        )
    try:
        _signature(model).bind(*inputs)
    except TypeError as error:
        raise TypeError(f"{len(inputs)} example inputs do not fit the model: {error}") from None


def _signature(model: torch.nn.Module) -> inspect.Signature:
    if not isinstance(model, _compat.ScriptModule):
        return inspect.signature(model.forward)
    return inspect.Signature(
        [
            inspect.Parameter(
                f"input{index}",  # A trace has names such as `x.1`, which Python refuses.
                inspect.Parameter.POSITIONAL_ONLY,
                default=None if argument.has_default_value() else inspect.Parameter.empty,
            )
            for index, argument in enumerate(_compat.forward_method(model).schema.arguments[1:])
        ]
    )


def _input(example: object, dynamic_batch: bool) -> object:
    if example is None or isinstance(example, int | float | str):
        return example
    if not isinstance(example, torch.Tensor):
        raise TypeError(f"example inputs must be torch tensors, not {type(example).__name__}")
    shape, quantization = list(example.shape), Quantization.of(example)
    if dynamic_batch:
        if not shape or (quantization and quantization.axis == 0):
            raise ValueError("dynamic_batch needs a batch dimension in every input")
        shape[0] = sizes.BATCH
    variable = Builder.current().input(shape, dtype_name(example.dtype))
    return dispatch.Handle.of(Value(variable, quantization))


def _output(result: object) -> relax.Expr:
    if not isinstance(result, torch.Tensor):
        raise UnsupportedError(f"a result of type {type(result).__name__}, which is no tensor")
    return dispatch.read(result).expr
