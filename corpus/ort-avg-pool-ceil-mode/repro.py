"""onnxruntime: Fused avg_pool counts the overhang of ceil_mode in its divisor.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        return F.avg_pool2d(torch.quantize_per_tensor(t0, 0.01, 0, torch.quint8), kernel_size=(2, 2), ceil_mode=True).dequantize()
example = (torch.tensor([[[[0.22, 0.77]], [[1.5, 0.09]]], [[[0.01, 0.21]], [[1.3, 0.16]]]]),)
model = Model().eval()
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
torch.testing.assert_close(got, right, rtol=0, atol=0.0101)
