"""onnx-exporter: The dynamo exporter writes an invalid pool if ceil_mode's last window starts in the padding.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t7):
        return F.max_pool3d(t7, kernel_size=(2, 2, 1), stride=(2, 1, 2), ceil_mode=True)
example = (torch.tensor([[[[[0.0, 0.0], [0.0, 0.0]], [[0.06, 0.38], [0.06, 0.34]]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
onnx.checker.check_model(path, full_check=True)
