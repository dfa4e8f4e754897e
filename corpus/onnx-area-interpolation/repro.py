"""onnx-exporter: The legacy exporter writes a Resize with the invalid mode area for a scripted model.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from onnxruntime import InferenceSession
class Model(nn.Module):
    def forward(self, t0):
        return F.interpolate(t0, scale_factor=2.0, mode='area')
example = (torch.tensor([[[[[1.2]]]]]),)
model = Model().eval()
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: InferenceSession(path).run(None, {'input0': xs[0]})
run(*(x.numpy() for x in example))
