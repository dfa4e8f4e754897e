"""pytorch-kernel: Quantized mul raises when it broadcasts a channels-last tensor to another rank.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
t0 = torch.tensor([[[[0.074], [0.076]]]]).clone(memory_format=torch.channels_last)
t1 = torch.tensor([[[[[0.0115]]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.0005, 0, torch.quint8)
t1 = torch.quantize_per_tensor(t1, 0.0005, 0, torch.quint8)
result = torch.ops.quantized.mul(t0, t1, 0.0006, 0).dequantize()
