"""pytorch-kernel: On qnnpack, add fails an internal assertion if its scales are far apart.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[1e-06, 1e-06]])
t1 = torch.tensor([[2e-07, 1.16e-07]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 1e-09, 0, torch.quint8)
t1 = torch.quantize_per_tensor(t1, 1e-09, 0, torch.quint8)
result = torch.ops.quantized.add(t0, t1, 0.1, 0).dequantize()
