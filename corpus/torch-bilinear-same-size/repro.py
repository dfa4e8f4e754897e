"""pytorch-kernel: Quantized bilinear resamples an axis whose size does not change.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t0 = torch.tensor([[[[0.0, 100.0]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 1.0, 0, torch.quint8)
got = F.interpolate(t0, scale_factor=1.25, mode='bilinear').dequantize()
right = F.interpolate(t0.dequantize(), scale_factor=1.25, mode='bilinear')
torch.testing.assert_close(got, right, rtol=0, atol=0.000123)
