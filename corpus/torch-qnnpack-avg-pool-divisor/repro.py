"""pytorch-kernel: avg_pool2d ignores divisor_override on qnnpack.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[[[0.195], [0.516]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.003, 0, torch.quint8)
got = F.avg_pool2d(t0, kernel_size=(2, 1), divisor_override=1).dequantize()
right = F.avg_pool2d(t0.dequantize(), kernel_size=(2, 1), divisor_override=1)
torch.testing.assert_close(got, right, rtol=0, atol=4.03e-07)
