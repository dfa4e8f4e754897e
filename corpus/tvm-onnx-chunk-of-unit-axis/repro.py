"""tvm-frontend: from_onnx raises AttributeError on the Slice of a chunk along an axis of size 1.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.ao.quantization as tq, torch.nn as nn
from tvm.relax.frontend.onnx import from_onnx
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def forward(self, t0):
        t2, = torch.chunk(torch.mean(t0, dim=(0, 1), keepdim=True), chunks=2)
        return t2
example = (torch.tensor([[6.37, 7.64], [4.78, 8.91]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
module = from_onnx(onnx.load(path))
