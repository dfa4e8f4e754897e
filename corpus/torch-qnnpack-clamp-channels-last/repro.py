"""pytorch-kernel: On qnnpack, clamp and hardtanh scramble a channels-last input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t1 = torch.tensor([[[[0.4, 0.5]], [[0.0, 0.0]]]]).clone(memory_format=torch.channels_last)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t1 = torch.quantize_per_tensor(t1, 0.1, 0, torch.quint8)
got = F.hardtanh(t1).dequantize()
right = F.hardtanh(t1.dequantize())
torch.testing.assert_close(got, right, rtol=0, atol=1.23e-05)
