"""tvm-frontend: from_onnx takes the shape of a shape, on a chunk of a chunk.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
from tvm.relax.frontend.onnx import from_onnx
from torch.ao.quantization import quantize_fx
class Model(nn.Module):
    def forward(self, t0):
        t2, t3, t4, t5 = torch.chunk(F.sigmoid(t0), chunks=4, dim=-4)
        t6, t7, t8 = torch.chunk(t5, chunks=3, dim=1)
        return t6
example = (torch.tensor([[[[[0.00583]]], [[[0.00316]]], [[[-0.00445]]], [[[-0.000494]]], [[[0.00079]]], [[[-0.0084]]], [[[-0.00079]]], [[[-0.0108]]], [[[-0.0114]]], [[[0.00336]]], [[[-0.00998]]], [[[-0.000889]]], [[[0.00227]]], [[[0.00277]]], [[[-0.00227]]], [[[0.00781]]], [[[-0.00227]]], [[[0.00484]]], [[[-0.00988]]], [[[-0.0083]]], [[[0.0079]]], [[[0.00168]]], [[[-0.00553]]], [[[-0.00781]]], [[[-0.00899]]], [[[-0.00138]]], [[[-0.0122]]], [[[0.00563]]], [[[-0.00672]]], [[[-0.00642]]], [[[0.00672]]], [[[0.00711]]]]]),)
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = quantize_fx.prepare_fx(model, tq.get_default_qconfig_mapping('x86').set_global(qconfig), example).eval()
model(*example)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
module = from_onnx(onnx.load(path))
