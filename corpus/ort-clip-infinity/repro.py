"""onnxruntime: A one-sided Clip turns infinity into the largest float.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnxruntime, torch, torch.ao.quantization as tq, torch.nn as nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class BlockT3(nn.Module):
    def forward(self, t2):
        return torch.clamp(t2, min=-0.777)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()
    def forward(self, t0, t2):
        return (torch.cat([t0]), self.block_t3(t2))
example = (torch.tensor([[-0.125, -0.15], [-1.2, torch.inf]]), torch.tensor([[-0.125, -0.15], [-1.2, torch.inf]]),)
t0 = torch.tensor([[[4.65, 2.96], [2.73, 3.22]], [[4.63, 0.0992], [0.181, 3.18]], [[1.87, -0.36], [2.36, -0.205]], [[0.189, 1.92], [2.44, 2.12]], [[-0.324, 1.88], [4.85, 3.48]], [[-0.0154, 3.86], [-1.15, 0.945]]])
t2 = torch.tensor([[[4.65, 2.96], [2.73, 3.22]], [[4.63, 0.0992], [0.181, 3.18]], [[1.87, -0.36], [2.36, -0.205]], [[0.189, 1.92], [2.44, 2.12]], [[-0.324, 1.88], [4.85, 3.48]], [[-0.0154, 3.86], [-1.15, 0.945]]])
calibration = [(x0.clone(), x2.clone(),) for x0, x2 in zip(t0, t2)]
model = Model().eval()
qconfig = tq.QConfig(tq.MinMaxObserver.with_args(reduce_range=False), tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
mapping.set_module_name('block_t3', None)
model = quantize_fx.prepare_fx(model, mapping, example).eval()
for args in calibration:
    model(*args)
model = quantize_fx.convert_fx(model)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0', 'input1'], dynamo=False)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:].partition('.')[0])] for x in session.get_inputs()}
    return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
got = torch.tensor(run(*(x.numpy() for x in example))[1])
right = torch.tensor(arrays(model(*example))[1])
torch.testing.assert_close(got, right, rtol=0, atol=5.69e-08)
