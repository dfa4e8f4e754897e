"""pytorch-kernel: Quantized area interpolation over one axis mixes up its channels.
Seen on torch 2.13.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
import torch.nn.functional as F
torch.backends.quantized.engine = 'x86'
inputs = [(torch.tensor([[[0.63], [3.15]], [[2.46], [3.15]]]),)]
t4, = inputs[0]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t4 = torch.quantize_per_tensor(t4, 0.03, 0, torch.quint8)
t11 = F.interpolate(t4, scale_factor=2.0, mode='area')
result = t11.dequantize()
got = result
right = F.interpolate(t4.dequantize(), scale_factor=2.0, mode='area')
torch.testing.assert_close(got, right, rtol=0, atol=3.78e-06)
