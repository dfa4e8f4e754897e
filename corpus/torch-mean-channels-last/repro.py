"""pytorch-kernel: Quantized mean raises when it drops an axis of an input both channels-last and contiguous.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
t0 = torch.tensor([[[[[8.8, 14.2]]]]]).clone(memory_format=torch.channels_last_3d)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.1, 0, torch.quint8)
result = torch.mean(t0).dequantize()
