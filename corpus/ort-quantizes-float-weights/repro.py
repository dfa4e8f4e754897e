"""onnxruntime: The optimizer quantizes the float weights of a conv between DQ and Q.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1_weight = nn.Parameter(torch.tensor([[[[-0.035], [-0.135]], [[0.0], [0.0]]], [[[0.0], [0.0]], [[0.045], [-0.06]]]]))
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.0322629, 0, torch.quint8)
        return torch.quantize_per_tensor(F.conv2d(t0.dequantize(), self.conv2d_t1_weight, None), 0.032915, 0, torch.quint8).dequantize()
example = (torch.tensor([[[1.4195676, 1.0646757], [0.0967887, 4.2587028]], [[4.6781206, 4.5813317], [6.033162, 2.6132948]]]),)
model = Model().eval().requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:].partition('.')[0])] for x in session.get_inputs()}
    return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=4.04e-06)
