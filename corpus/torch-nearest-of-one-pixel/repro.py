"""pytorch-kernel: Quantized nearest interpolation of a one-pixel image mixes up its channels.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t3 = torch.tensor([[[[0.016]], [[0.376]]], [[[0.224]], [[0.088]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t3 = torch.quantize_per_tensor(t3, 0.008, 0, torch.quint8)
got = F.interpolate(t3, size=(2, 1)).dequantize()
right = F.interpolate(t3.dequantize(), size=(2, 1))
torch.testing.assert_close(got, right, rtol=0, atol=9.95e-07)
