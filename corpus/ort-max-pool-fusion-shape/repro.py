"""onnxruntime: Two MaxPools of one input, one with ceil_mode, fail on a buffer's shape.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.02, 0, torch.quint8)
        t1 = F.max_pool3d(t0, kernel_size=(2, 1, 2), padding=(1, 0, 1))
        return (t1.dequantize(), F.max_pool3d(t0, kernel_size=(5, 2, 5), stride=(2, 3, 2), padding=(2, 1, 2), ceil_mode=True).dequantize())
example = (torch.tensor([[[[[0.7], [1.36]]], [[[2.52], [0.58]]]], [[[[3.58], [1.1]]], [[[2.28], [3.98]]]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:].partition('.')[0])] for x in session.get_inputs()}
    return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
run(*(x.numpy() for x in example))
