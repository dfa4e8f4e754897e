"""pytorch-kernel: On qnnpack, quantized softmax raises IndexError on a negative dim.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[[[[0.047141965, 0.021271374]]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.000574902, 0, torch.quint8)
result = torch.ops.quantized.softmax(t0, -3, 0.00390625, 0).dequantize()
