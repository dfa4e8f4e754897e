"""onnxruntime: Without VNNI, fused uint8 by int8 products saturate at 16 bits.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.ao.nn.quantized as nnq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear_t1 = nnq.Linear(2, 2, False)
    def forward(self, t0):
        return self.linear_t1(torch.quantize_per_tensor(t0, 0.01, 127, torch.quint8)).dequantize()
example = (torch.tensor([[0.99, 1.14], [-0.24, 1.39]]),)
torch.backends.quantized.engine = 'qnnpack'
model = Model().eval()
model.linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[0.465, 0.415], [0.19, 0.05]]), 0.005, 0, torch.qint8), None)
model.linear_t1.scale = 0.02
model.linear_t1.zero_point = 0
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
torch.testing.assert_close(got, right, rtol=0, atol=2.47e-06)
