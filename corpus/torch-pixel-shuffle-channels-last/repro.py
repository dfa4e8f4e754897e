"""pytorch-kernel: pixel_shuffle and pixel_unshuffle raise on a 5-D channels-last input.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t0 = torch.tensor([[[[[-0.22, -0.5]]], [[[3.18, 2.66]]]]]).clone(memory_format=torch.channels_last_3d)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
result = F.pixel_shuffle(t0, upscale_factor=1)
