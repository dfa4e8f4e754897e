"""pytorch-kernel: Float max_pool3d raises on an unbatched channels-last input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t0 = torch.tensor([[[[1.38, 1.56], [1.62, 0.98]]], [[[0.7, 1.7], [0.8, 0.82]]]]).clone(memory_format=torch.channels_last)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = F.max_pool3d(t0, kernel_size=(1, 2, 1))
