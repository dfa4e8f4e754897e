"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.quantization as tq
from torch import nn
from torch.ao.quantization import quantize_fx
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import onnx, tempfile
from tvm.relax.frontend.onnx import from_onnx
torch.set_grad_enabled(False)


class Model(nn.Module):
    def forward(self, t0):
        t1 = torch.mean(t0, dim=(0, 1), keepdim=True)
        t2, = torch.chunk(t1, chunks=2)
        return t2


def quantize(model, calibration):
    activation = tq.MinMaxObserver.with_args(reduce_range=False)
    qconfig = tq.QConfig(activation, tq.default_weight_observer.with_args(quant_min=-64, quant_max=63))
    mapping = tq.get_default_qconfig_mapping('x86').set_global(qconfig)
    model = quantize_fx.prepare_fx(model, mapping, inputs[0]).eval()
    for args in calibration:
        model(*args)
    return quantize_fx.convert_fx(model)


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[6.37, 7.64], [4.78, 8.91]]])
inputs = [(x0.clone(),) for x0 in t0]
t0 = torch.tensor([[[6.47, 7.53], [4.85, 8.96]], [[7.65, 10.4], [-4.41, -11.3]], [[-5.48, -3.75], [-3.41, -5.85]], [[-6.55, -3.06], [3.25, -8.23]], [[8.33, -5.59], [-10.8, -4.42]], [[1.44, 7.22], [7.9, 3.71]]])
calibration = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model = quantize(model, calibration)

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
path = tempfile.mkdtemp() + '/model.onnx'
torch.onnx.export(model, inputs[0], path, input_names=['input0'], dynamo=False)
module = from_onnx(onnx.load(path))
target = tvm.target.Target('llvm')
executable = tvm.compile(module, target)
main = relax.VirtualMachine(executable, tvm.cpu())['main']
flat = lambda y: [y.numpy()] if hasattr(y, 'numpy') else [z for x in y for z in flat(x)]
run = lambda *xs: flat(main(*[tvm.runtime.tensor(x, tvm.cpu()) for x in xs]))
got = [run(*arrays(args)) for args in inputs][0]
