"""pytorch-kernel: Without VNNI, linear and conv saturate sums of two products at 16 bits.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn.functional as F
t0 = torch.tensor([[255.0, 255.0]])
linear_t1 = nnq.Linear(2, 1, False)
linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[127.0, 127.0]]), 1.0, 0, torch.qint8), None)
linear_t1.scale = 300.0
linear_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 1.0, 0, torch.quint8)
got = linear_t1(t0).dequantize()
right = F.linear(t0.dequantize(), torch.tensor([[127.0, 127.0]]), bias=None)
torch.testing.assert_close(got, right, rtol=0, atol=30.3)
