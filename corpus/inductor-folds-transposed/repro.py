"""inductor: With freezing, a division after a transposed convolution is folded into the wrong axis of its weights.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn
from contextlib import contextmanager
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv_transpose1d_t4_weight', torch.ones((4, 6, 2), dtype=torch.float8_e4m3fn))
        self.register_buffer('conv_transpose1d_t4_weight_scales', torch.ones((1, 1, 1), dtype=torch.float32))
        self.conv_transpose1d_t4_bias = nn.Parameter(torch.tensor([0.26350924, -0.045663416, 0.37224704, 0.2562569, 0.15862595, 0.021976002]))
    def forward(self, t3):
        t3 = (t3 / 0.03125).clamp(-448, 448).to(torch.float8_e4m3fn)
        t4 = F.conv_transpose1d(t3.float() * 0.03125, self.conv_transpose1d_t4_weight.float() * self.conv_transpose1d_t4_weight_scales, self.conv_transpose1d_t4_bias)
        t4 = (t4 / 64.0).to(torch.float8_e4m3fn)
        return t4.float() * 64.0
example = (torch.tensor([[[0.078125, 0.28125, 0.0, 0.4375], [0.109375, 0.109375, 0.0, 0.375], [0.0625, 0.28125, 0.0, 0.1875], [0.078125, 0.15625, 0.0, 0.5625]], [[0.1171875, 0.4375, 0.0, 0.5625], [0.05078125, 0.21875, 0.0, 0.05078125], [0.0390625, 0.28125, 0.0, 0.625], [0.0703125, 0.0703125, 0.0, 0.21875]]]),)
model = Model().eval().requires_grad_(False)
model.conv_transpose1d_t4_weight = (torch.tensor([[[0.247356, 0.4287504], [0.7915392, 0.659616], [0.0, 0.3627888], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]], [[0.0659616, 0.3957696], [0.659616, 0.7915392], [0.329808, -2.0129883e-05], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.123678, 0.329808], [0.0288582, 0.3627888], [0.1813944, 0.7915392]], [[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.494712, 0.7915392], [0.329808, 0.329808], [0.7915392, 0.494712]]]) / torch.tensor([0.0020613]).view((1, 1, 1))).clamp(-448, 448).to(torch.float8_e4m3fn)
model.conv_transpose1d_t4_weight_scales = torch.tensor([0.0020613]).view((1, 1, 1))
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
