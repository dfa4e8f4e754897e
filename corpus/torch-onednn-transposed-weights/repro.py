"""pytorch-kernel: Transposed conv reads its weights in the wrong order on onednn.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn.functional as F
torch.backends.quantized.engine = 'onednn'
t0 = torch.tensor([[[[1.0, 1.0]], [[0.0, 0.0]]]])
conv_transpose2d_t1 = nnq.ConvTranspose2d(2, 3, (1, 1), bias=False)
conv_transpose2d_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[[[1.0]], [[2.0]], [[3.0]]], [[[4.0]], [[5.0]], [[6.0]]]]), 1.0, 0, torch.qint8), None)
conv_transpose2d_t1.scale = 1.0
conv_transpose2d_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 1.0, 0, torch.quint8)
got = conv_transpose2d_t1(t0).dequantize()
right = F.conv_transpose2d(t0.dequantize(), torch.tensor([[[[1.0]], [[2.0]], [[3.0]]], [[[4.0]], [[5.0]], [[6.0]]]]), None)
torch.testing.assert_close(got, right, rtol=0, atol=0.000123)
