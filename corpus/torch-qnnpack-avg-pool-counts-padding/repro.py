"""pytorch-kernel: avg_pool ignores count_include_pad=False on qnnpack.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t4 = torch.tensor([[[2.4, 2.4], [0.72, 0.72]], [[1.32, 1.32], [1.92, 1.92]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t4 = torch.quantize_per_tensor(t4, 0.04, 0, torch.quint8)
got = F.avg_pool1d(t4, kernel_size=(2,), padding=1, count_include_pad=False).dequantize()
right = F.avg_pool1d(t4.dequantize(), kernel_size=(2,), padding=1, count_include_pad=False)
torch.testing.assert_close(got, right, rtol=0, atol=5.01e-06)
