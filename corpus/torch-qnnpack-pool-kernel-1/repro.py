"""pytorch-kernel: Pools with a window of one element fail an internal assertion on qnnpack.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[[0.56, 3.71], [2.1, 2.59]], [[2.66, 5.81], [1.89, 1.19]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.07, 0, torch.quint8)
result = F.max_pool1d(t0, kernel_size=(1,)).dequantize()
