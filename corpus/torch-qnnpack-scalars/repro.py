"""pytorch-kernel: qnnpack takes a tensor of rank 0 for an empty one.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor(0.069)
t1 = torch.tensor(0.183)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.003, 0, torch.quint8)
t1 = torch.quantize_per_tensor(t1, 0.003, 0, torch.quint8)
result = torch.ops.quantized.add(t0, t1, 0.04, 0).dequantize()
