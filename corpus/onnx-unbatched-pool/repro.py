"""onnx-exporter: The legacy exporter treats an unbatched pool as a batched one.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from onnx.reference import ReferenceEvaluator
from torch.utils._pytree import tree_leaves
arrays = lambda tree: [(x.int_repr() if x.is_quantized else x).detach().contiguous().numpy() for x in tree_leaves(tree)]
class Model(nn.Module):
    def forward(self, t0):
        return F.adaptive_avg_pool2d(t0, output_size=(1, 2))
example = (torch.tensor([[[12.5, 13.2], [2.9, 10.8]], [[2.0, 8.1], [9.5, 5.0]]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(model, example, path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], dynamo=False)
run = lambda *xs: ReferenceEvaluator(path).run(None, {'input0': xs[0]})
got, right = run(*(x.numpy() for x in example)), arrays(model(*example))
assert isinstance(got, (list, tuple))
assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in right], (got, right)
