"""tvm-frontend: from_onnx raises on a SplitToSequence whose list of sizes has one element.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import io
import tempfile
import onnx
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization import quantize_fx
from tvm.relax.frontend.onnx import from_onnx
class BlockT5(nn.Module):
    def forward(self, t4):
        t5, = torch.split(t4, (2,), 0)
        return t5
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t5 = BlockT5()
    def forward(self, t4, t6):
        t5 = self.block_t5(t4)
        t7 = F.max_pool3d(t6, kernel_size=(1, 1, 1))
        return t5, t7
def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t5', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)
inputs = [(torch.tensor([[0.856], [0.477]]), torch.tensor([[[[[1.37], [0.381]]]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, inputs)
(plain := torch.jit.optimized_execution(False)).__enter__()
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, inputs[0], onnx_file := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'], dynamo=False)
module = from_onnx(file := onnx.load(onnx_file))
