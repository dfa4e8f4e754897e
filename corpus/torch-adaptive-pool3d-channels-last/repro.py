"""pytorch-kernel: Quantized adaptive_avg_pool3d gives wrong values on an unbatched channels-last input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t0 = torch.tensor([[[[0.96, 3.36], [1.4, 0.0]], [[0.72, 0.6], [2.44, 1.04]]]]).clone(memory_format=torch.channels_last)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)
got = F.adaptive_avg_pool3d(t0, output_size=(2, 2, 2)).dequantize()
right = F.adaptive_avg_pool3d(t0.dequantize(), output_size=(2, 2, 2))
torch.testing.assert_close(got, right, rtol=0, atol=5.02e-06)
