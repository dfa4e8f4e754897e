"""onnx-exporter: The legacy exporter gives the last chunk a negative size if there are more chunks than fit.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def forward(self, t0):
        t2, = torch.chunk(torch.mean(t0, dim=2), chunks=5)
        return t2
example = (torch.tensor([[[-3.51, 4.62], [2.56, -3.68]]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:].partition('.')[0])] for x in session.get_inputs()}
    return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
run(*(x.numpy() for x in example))
