"""Writes the ONNX file that TensorRT reads, and runs an engine on a card."""

from pathlib import Path
from typing import Any


def save_with_qdq(model: Any, example: Any, is_dynamic: bool, path: Path) -> None:
    """The exporter takes no reference model, but writes Q/DQ pairs for fake quantizes."""
    import torch

    if isinstance(model, torch.jit.ScriptModule):
        raise NotImplementedError("Unsupported: TorchScript hides its quantizes from AsFake")
    model.requires_grad_(False)

    class AsFake(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kw: Any = None) -> Any:
            if function is torch.quantize_per_tensor:
                x, scale, zero_point, _ = args
                grid = torch.as_tensor(scale).float(), torch.as_tensor(zero_point).int()
                return torch.fake_quantize_per_tensor_affine(x, *grid, -128, 127)
            if function is torch.quantize_per_channel:
                x, scales, zero_points, axis, _ = args
                grid = scales.float(), zero_points.int()
                return torch.fake_quantize_per_channel_affine(x, *grid, axis, -128, 127)
            return args[0] if function.__name__ == "dequantize" else function(*args, **kw or {})

    class Faked(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.run, self.training = model.forward, False  # the tracer refuses its state_dict

        def forward(self, *xs: Any) -> Any:
            with AsFake():
                return self.run(*xs)

    names = [f"input{at}" for at in range(len(torch.utils._pytree.tree_leaves(example)))]
    axes = {name: {0: "batch"} for name in names if is_dynamic}
    torch.onnx.export(Faked(), example, path, input_names=names, dynamic_axes=axes, dynamo=False)


def engine_plan(network: Any, builder: Any, level: int, batch: Any) -> bytes:
    """Empty if the builder fails."""
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    config.builder_optimization_level = level
    for x in map(network.get_input, range(network.num_inputs)):
        profile.set_shape(x.name, *((n, *x.shape[1:]) for n in batch)) if batch else None
    config.add_optimization_profile(profile)
    return bytes(builder.build_serialized_network(network, config) or b"")


def on_the_card(trt: Any, runtime: Any, engine: Any) -> Any:
    import numpy as np
    from cuda.bindings import runtime as cuda

    context, copy = engine.create_execution_context(), cuda.cudaMemcpyKind.cudaMemcpyDefault
    inputs = [name for name in engine if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]

    def checked(error: Any, result: Any = None) -> Any:
        if error != cuda.cudaError_t.cudaSuccess:
            raise RuntimeError(error.name)
        return result

    def run(*xs: Any, _: Any = runtime) -> list[Any]:  # it must outlive its engine
        arrays = {name: xs[int(name[5:])] for name in inputs}
        for name, x in arrays.items():
            context.set_input_shape(name, x.shape)
        for name in (outputs := [name for name in engine if name not in inputs]):
            dtype = trt.nptype(engine.get_tensor_dtype(name))
            arrays[name] = np.empty(tuple(context.get_tensor_shape(name)), dtype)
        memory = {name: checked(*cuda.cudaMalloc(x.nbytes + 1)) for name, x in arrays.items()}
        for name, x in arrays.items():
            checked(*cuda.cudaMemcpy(memory[name], x.ctypes.data, x.nbytes, copy))
            context.set_tensor_address(name, memory[name])
        if not context.execute_async_v3(0):
            raise RuntimeError("the engine was not enqueued")
        for name, x in arrays.items():
            checked(*cuda.cudaMemcpy(x.ctypes.data, memory[name], x.nbytes, copy))
            checked(*cuda.cudaFree(memory[name]))
        return [arrays[name] for name in outputs]

    return run
