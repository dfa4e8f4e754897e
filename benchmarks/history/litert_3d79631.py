"""A static int8 matrix product goes to XNNPACK although its right side has a zero point."""

import tempfile
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x @ y


torch.manual_seed(0)
x, y = torch.rand(2, 3, 8), torch.rand(2, 8, 5)
model = Net().eval()
with tempfile.TemporaryDirectory() as folder:
    litert_torch.convert(model, (x, y)).export(f"{folder}/float.tflite")
    tool = quantizer.Quantizer(bytearray(Path(folder, "float.tflite").read_bytes()))
tool.load_quantization_recipe(recipe.static_wi8_ai8())
feed = {"args_0": x.numpy(), "args_1": y.numpy()}
result = tool.quantize(tool.calibrate({"serving_default": [feed]}))
run = Interpreter(model_content=bytes(result.quantized_model)).get_signature_runner()
for name, detail in run.get_input_details().items():
    scale, zero = detail["quantization"]
    limits = np.iinfo(detail["dtype"])
    feed[name] = np.clip(np.rint(feed[name] / scale) + zero, limits.min, limits.max).astype(
        limits.dtype
    )
scale, zero = run.get_output_details()["output_0"]["quantization"]
got = (run(**feed)["output_0"].astype(np.float32) - zero) * scale
np.testing.assert_allclose(got, model(x, y).detach().numpy(), atol=0.1)
