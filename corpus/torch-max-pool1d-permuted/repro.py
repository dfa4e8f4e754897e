"""pytorch-kernel: Quantized max_pool1d with padding mixes up the elements of a permuted input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t3 = torch.tensor([[[2.97], [2.04]], [[4.41], [1.62]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t3 = torch.quantize_per_tensor(t3, 0.03, 0, torch.quint8)
t5 = torch.permute(t3, dims=(2, -2, 0))
got = F.max_pool1d(t5, kernel_size=(2,), padding=1).dequantize()
right = F.max_pool1d(t5.dequantize(), kernel_size=(2,), padding=1)
torch.testing.assert_close(got, right, rtol=0, atol=3.84e-06)
