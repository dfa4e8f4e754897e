"""onnxruntime: The optimizer makes a QLinearAveragePool that fails type inference on its scale or zero point.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.ao.quantization as tq, torch.nn.functional as F, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant0 = tq.QuantStub()
        self.dequant1 = tq.DeQuantStub()
    def forward(self, t1):
        return self.dequant1(F.avg_pool2d(self.quant0(t1), kernel_size=(1, 1)))
example = (torch.tensor([[[[0.0234, 0.0234]]]]),)
model = Model().eval()
activation = tq.MinMaxObserver.with_args(reduce_range=False)
model.qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
model = tq.prepare(model)
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
model = tq.convert(model)
file = io.BytesIO()
torch.jit.save(torch.jit.script(model), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
