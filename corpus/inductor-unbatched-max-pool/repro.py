"""inductor: With freezing, a quantized max_pool2d without a batch axis fails to compile.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from contextlib import contextmanager
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.04, 128, 0, 255, torch.uint8)
        t1 = F.max_pool2d(qd.dequantize_per_tensor(t0, 0.04, 128, 0, 255, torch.uint8), kernel_size=2)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.04, 128, 0, 255, torch.uint8), 0.04, 128, 0, 255, torch.uint8)
example = (torch.tensor([[[1.1, -1.84, -3.67, -3.87], [2.51, 3.3, 0.85, 1.84]], [[0.35, 3.48, 2.53, -3.98], [2.86, -3.73, 1.84, -2.59]]]),)
model = Model().eval()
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
