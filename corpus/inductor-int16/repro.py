"""inductor: With freezing, a layer between int16 tensors is fused into an 8-bit kernel, and fails.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from contextlib import contextmanager
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('linear_t1_weight_scales', torch.ones((2,), dtype=torch.float32))
        self.register_buffer('linear_t1_weight_zero_points', torch.ones((2,), dtype=torch.int64))
        self.register_buffer('linear_t1_weight', torch.ones((2, 3), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.0002, 0, -32768, 32767, torch.int16)
        t1 = F.linear(qd.dequantize_per_tensor(t0, 0.0002, 0, -32768, 32767, torch.int16), qd.dequantize_per_channel(self.linear_t1_weight, self.linear_t1_weight_scales, self.linear_t1_weight_zero_points, 0, -128, 127, torch.int8), bias=None)
        t1 = qd.quantize_per_tensor(t1, 0.0002, 0, -32768, 32767, torch.int16)
        return qd.dequantize_per_tensor(t1, 0.0002, 0, -32768, 32767, torch.int16)
example = (torch.tensor([[1.1, -1.84, -3.67], [-3.87, 2.51, 3.3]]),)
model = Model().eval()
model.linear_t1_weight_scales = torch.tensor([0.02, 0.02])
model.linear_t1_weight_zero_points = torch.tensor([0, 0])
model.linear_t1_weight = qd.quantize_per_channel(torch.tensor([[0.0, 0.0, 0.06], [0.1, -0.1, -0.08]]), torch.tensor([0.02, 0.02]), torch.tensor([0, 0]), 0, -128, 127, torch.int8)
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
settings = {'freezing': True}
args, kwargs = program.example_inputs
torch.compiler.reset()
with inductor_settings(folder, settings):
    torch.compile(program.module().forward, fullgraph=True, dynamic=False)(*args, **kwargs)
