"""pytorch-kernel: A result beyond int32 becomes code 0 instead of saturating.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn.functional as F
t0 = torch.tensor([[[[200.0, 200.0]]]])
conv2d_t1 = nnq.Conv2d(1, 1, (1, 1), bias=False)
conv2d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[[100.0]]]]), 2.0, 0, torch.qint8), None)
conv2d_t1.scale = 1e-06
conv2d_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 1.0, 0, torch.quint8)
got = conv2d_t1(t0).dequantize()
right = (F.conv2d(t0.dequantize(), torch.tensor([[[[100.0]]]]), None)).clamp(0.0, 0.000255)
torch.testing.assert_close(got, right, rtol=0, atol=1.23e-10)
