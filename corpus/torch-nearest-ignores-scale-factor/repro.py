"""pytorch-kernel: 2-D nearest interpolation ignores scale_factor where a size stays the same.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F
t2 = torch.tensor([[[[5.28], [5.1]]]])
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
got = F.interpolate(t2, scale_factor=(1.21, 1.5))
low, high = torch.tensor([[[[5.2799997], [5.2799997]]]]), torch.tensor([[[[5.2800007], [5.2800007]]]])  # all that rounding allows
assert ((low <= got) & (got <= high) | low.isnan()).all(), (got, low, high)
