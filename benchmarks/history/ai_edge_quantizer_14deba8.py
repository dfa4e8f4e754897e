"""The signature names the float tensor when a quantize op is put before a model's output."""

import tempfile
from pathlib import Path

import litert_torch
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(8, 4)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.sin(self.fc(x))


torch.manual_seed(0)
x = torch.randn(3, 8)
model = Net().eval()
with tempfile.TemporaryDirectory() as folder:
    litert_torch.convert(model, (x,)).export(f"{folder}/float.tflite")
    tool = quantizer.Quantizer(bytearray(Path(folder, "float.tflite").read_bytes()))
tool.load_quantization_recipe(recipe.static_wi8_ai8())
feed = {"args_0": x.numpy()}
result = tool.quantize(tool.calibrate({"serving_default": [feed]}))
run = Interpreter(model_content=bytes(result.quantized_model)).get_signature_runner()
graph = Interpreter(model_content=bytes(result.quantized_model)).get_output_details()[0]
signature = run.get_output_details()["output_0"]
assert signature["index"] == graph["index"], (signature["dtype"], graph["dtype"])
