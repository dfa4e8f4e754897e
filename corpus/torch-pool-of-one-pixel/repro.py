"""pytorch-kernel: Quantized pools of a one-pixel image mix up channels and pixels in a larger output.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t5 = torch.tensor([[[[3.185154]], [[3.064707]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t5 = torch.quantize_per_tensor(t5, 0.013383, 0, torch.quint8)
got = F.max_pool2d(t5, kernel_size=(2, 1), stride=(1, 2), padding=(1, 0)).dequantize()
right = F.max_pool2d(t5.dequantize(), kernel_size=(2, 1), stride=(1, 2), padding=(1, 0))
torch.testing.assert_close(got, right, rtol=0, atol=1.68e-06)
