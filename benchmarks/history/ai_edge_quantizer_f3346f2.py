"""Casting weights to float16 fails on a linear layer whose weight is not a constant."""

import tempfile
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(x, y)


torch.manual_seed(0)
x, y = torch.rand(3, 8), torch.rand(5, 8)
model = Net().eval()
with tempfile.TemporaryDirectory() as folder:
    litert_torch.convert(model, (x, y)).export(f"{folder}/float.tflite")
    tool = quantizer.Quantizer(bytearray(Path(folder, "float.tflite").read_bytes()))
tool.add_weight_only_config(
    ".*", qtyping.TFLOperationName.FULLY_CONNECTED, 16, algorithm_key="float_casting"
)
feed = {"args_0": x.numpy(), "args_1": y.numpy()}
result = tool.quantize()
run = Interpreter(model_content=bytes(result.quantized_model)).get_signature_runner()
np.testing.assert_allclose(run(**feed)["output_0"], model(x, y).detach().numpy(), atol=0.1)
