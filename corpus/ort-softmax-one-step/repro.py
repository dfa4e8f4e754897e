"""onnxruntime: Fused softmax is a step low on many elements.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8)
        t1 = F.softmax(qd.dequantize_per_tensor(t0, 0.02, 0, 0, 255, torch.uint8), dim=0)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.004, 0, 0, 255, torch.uint8), 0.004, 0, 0, 255, torch.uint8)
example = (torch.tensor([[1.28, 1.32], [1.74, 3.54]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:].partition('.')[0])] for x in session.get_inputs()}
    return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=5.4e-07)
