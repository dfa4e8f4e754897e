"""The portable per-channel dequantize reads 32-bit zero points as 64-bit ones."""

import importlib

import torch
import torch.ao.quantization.fx._decomposed
from executorch.exir import to_edge
from executorch.runtime import Runtime

# The kernels register with the runtime, which has to be loaded first.
importlib.import_module("executorch.kernels.quantized")


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.tensor([0.5, 0.25, 0.125]))
        self.register_buffer("zero", torch.tensor([3, -7, 11], dtype=torch.int32))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        dequantize = torch.ops.quantized_decomposed.dequantize_per_channel
        return dequantize(x, self.scale, self.zero, 1, -128, 127, torch.int8)


x = torch.arange(12, dtype=torch.int8).reshape(4, 3)
lowered = to_edge(torch.export.export(Net(), (x,))).to_executorch()
loaded = Runtime.get().load_program(lowered.buffer)
got = loaded.load_method("forward").execute([x])[0]
torch.testing.assert_close(got, Net()(x))
