"""A model output that also feeds a linear layer comes back with the Hadamard rotation applied."""

import tempfile
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(16, 4)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        y = torch.tanh(x)
        return y, self.fc(y)


torch.manual_seed(0)
x = torch.randn(3, 16)
model = Net().eval()
with tempfile.TemporaryDirectory() as folder:
    litert_torch.convert(model, (x,)).export(f"{folder}/float.tflite")
    tool = quantizer.Quantizer(bytearray(Path(folder, "float.tflite").read_bytes()))
tool.add_dynamic_config(
    ".*", qtyping.TFLOperationName.FULLY_CONNECTED, 8, algorithm_key="DECOMPOSED_HADAMARD_ROTATION"
)
feed = {"args_0": x.numpy()}
result = tool.quantize()
run = Interpreter(model_content=bytes(result.quantized_model)).get_signature_runner()
outputs = Interpreter(model_content=bytes(result.quantized_model))
outputs.allocate_tensors()
outputs.set_tensor(outputs.get_input_details()[0]["index"], x.numpy())
outputs.invoke()
(index,) = (d["index"] for d in outputs.get_output_details() if d["shape"][-1] == 16)
np.testing.assert_allclose(outputs.get_tensor(index), np.tanh(x.numpy()), atol=0.01)
