"""pytorch-kernel: Quantized pad raises on a 5-D channels-last input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t2 = torch.tensor([[[[[0.2, 0.188], [0.351, 0.333]]], [[[0.175, 0.174], [0.32, 0.338]]]]]).clone(memory_format=torch.channels_last_3d)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t2 = torch.quantize_per_tensor(t2, 0.001, 0, torch.quint8)
result = F.pad(t2, pad=(2, 2)).dequantize()
