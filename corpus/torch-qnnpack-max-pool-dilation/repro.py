"""pytorch-kernel: On qnnpack, a padded and dilated max_pool reads elements outside its window.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[[4.8, -1.64, -1.2, 4.56, -1.16, 3.6], [8.8, -2.2, 4.76, -1.08, 5.32, 6.6]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)
got = F.max_pool1d(t0, kernel_size=4, padding=2, dilation=(3,)).dequantize()
right = F.max_pool1d(t0.dequantize(), kernel_size=4, padding=2, dilation=(3,))
torch.testing.assert_close(got, right, rtol=0, atol=5.09e-06)
