"""onnx-exporter: The legacy exporter raises on pixel_unshuffle in a loaded model.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return F.pixel_unshuffle(torch.quantize_per_tensor(t0, 0.004, 0, torch.quint8), downscale_factor=2).dequantize()
example = (torch.tensor([[[[0.616, 0.924], [0.568, 0.84]], [[0.544, 0.592], [0.92, 0.452]]]]),)
model = Model().eval()
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
