"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
import onnxruntime, tempfile
torch.set_grad_enabled(False)


class BlockT3(nn.Module):
    def forward(self, t2):
        t3 = torch.clamp(t2, min=-0.777)
        return t3


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.block_t3 = BlockT3()

    def forward(self, t0, t2):
        t1 = torch.cat([t0])
        t3 = self.block_t3(t2)
        return t1, t3


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    mapping.set_module_name('block_t3', None)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[-0.125, -0.15], [-1.2, torch.inf]]])
t2 = torch.tensor([[[-0.125, -0.15], [-1.2, torch.inf]]])
inputs = [(x0.clone(), x2.clone(),) for x0, x2 in zip(t0, t2)]
t0 = torch.tensor([[[4.65, 2.96], [2.73, 3.22]], [[4.63, 0.0992], [0.181, 3.18]], [[1.87, -0.36], [2.36, -0.205]], [[0.189, 1.92], [2.44, 2.12]], [[-0.324, 1.88], [4.85, 3.48]], [[-0.0154, 3.86], [-1.15, 0.945]]])
t2 = torch.tensor([[[4.65, 2.96], [2.73, 3.22]], [[4.63, 0.0992], [0.181, 3.18]], [[1.87, -0.36], [2.36, -0.205]], [[0.189, 1.92], [2.44, 2.12]], [[-0.324, 1.88], [4.85, 3.48]], [[-0.0154, 3.86], [-1.15, 0.945]]])
calibration = [(x0.clone(), x2.clone(),) for x0, x2 in zip(t0, t2)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
path = tempfile.mkdtemp() + '/model.onnx'
torch.onnx.export(model, inputs[0], path, input_names=['input0', 'input1'], dynamo=False)
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
session = onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
def run(*xs):
    feed = {x.name: xs[int(x.name[5:])] for x in session.get_inputs()}
    return tree_leaves(session.run(None, feed))
got = [run(*arrays(args)) for args in inputs][0]
# All that rounding allows. NaN allows anything.
low = np.array([[-0.125, -0.150000006], [-0.7770000463, np.inf]])
high = np.array([[-0.125, -0.150000006], [-0.7769999537, np.inf]])
got = got[1]
print('got', got, 'allowed from', low, 'to', high, sep='\n')
assert got.shape == low.shape
assert ((low <= got) & (got <= high) | np.isnan(low)).all()
