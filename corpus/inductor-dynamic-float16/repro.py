"""inductor: Dynamic quantization of a float16 tensor fails to compile.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from contextlib import contextmanager
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight', torch.ones((2, 2), dtype=torch.int8))
    def forward(self, t0):
        t0 = t0.to(torch.float16)
        scale_t1, zero_t1 = qd.choose_qparams_symmetric.tensor(t0, -128, 127, 1.1920928955078125e-07, torch.int8)
        t1 = F.linear(qd.dequantize_per_tensor.tensor(qd.quantize_per_tensor.tensor(t0, scale_t1, zero_t1, -128, 127, torch.int8), scale_t1, zero_t1, -128, 127, torch.int8).to(torch.float16), qd.dequantize_per_tensor(self.linear_t1_weight, 0.04, 0, -128, 127, torch.int8).to(torch.float16), bias=None)
        return t1.float()
example = (torch.tensor([[2.51, 3.3], [0.853, 1.84]]),)
model = Model().eval()
model.linear_t1_weight = qd.quantize_per_tensor(torch.tensor([[0.54784673, -0.92085314], [-1.836106, -1.9338895]]), 0.04, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
@contextmanager
def inductor_settings(folder, settings):
    import os
    from unittest.mock import patch
    import torch
    from torch._inductor import config
    __import__('torchao.quantization.pt2e.quantizer.x86_inductor_quantizer')
    with patch.dict(os.environ, {'TORCHINDUCTOR_CACHE_DIR': str(folder)} if folder else {}), config.patch(compile_threads=1, fx_graph_cache=False, **settings), torch.no_grad():
        yield
program, folder = (torch.export.export(model, example), pathlib.Path(tempfile.mkdtemp()))
settings = {'freezing': False}
args, kwargs = program.example_inputs
torch.compiler.reset()
with inductor_settings(folder, settings):
    torch.compile(program.module().forward, fullgraph=True, dynamic=False)(*args, **kwargs)
