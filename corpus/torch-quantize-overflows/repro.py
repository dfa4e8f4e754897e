"""pytorch-kernel: quantize_per_tensor to quint8 gives code 0 for infinity and for values past int32.
Seen on torch 2.16.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch
t0 = torch.tensor([[200000000.0, 0.546], [0.991, 0.0757]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t1 = torch.quantize_per_tensor(t0, 0.01, 128, torch.quint8)
got = t1.dequantize()
right = (t0).clamp(-1.28, 1.27)
torch.testing.assert_close(got, right, rtol=0, atol=0.00434)
