"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken."""
import os, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import torch
import torch.ao.nn.quantized as nnq
from torch import nn
from torch.utils._pytree import tree_leaves
import tvm
from tvm import relax
import onnx, tempfile
from tvm.relax.frontend.onnx import from_onnx
torch.set_grad_enabled(False)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t1 = nnq.Conv1d(2, 2, (2,), bias=False)

    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.01, 0, torch.quint8)
        t1 = self.conv1d_t1(t0)
        return {'out0': t1.dequantize()}


def arrays(tree):
    tensors = [x.int_repr() if x.is_quantized else x for x in tree_leaves(tree)]
    return [np.array(x.detach().numpy(), order='C') for x in tensors]


t0 = torch.tensor([[[[0.34, 0.78], [0.46, 0.08]]]])
inputs = [(x0.clone(),) for x0 in t0]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv1d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[0.21, 0.295], [-0.01, 0.04]], [[0.0, 0.0], [0.0, 0.0]]]), 0.005, 0, torch.qint8), None)
model.conv1d_t1.scale = 0.01
model.conv1d_t1.zero_point = 0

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
