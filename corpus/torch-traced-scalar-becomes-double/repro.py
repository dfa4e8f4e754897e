"""pytorch-serializer: After trace, save and load, a scalar makes a tensor of rank 0 float64.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t0):
        t0 = torch.quantize_per_tensor(t0, 0.02, 0, torch.quint8)
        return torch.quantize_per_tensor(torch.div(t0.dequantize(), 2.04), 0.006, 0, torch.quint8).dequantize()
example = (torch.tensor(1.1),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.jit.save(torch.jit.trace(model, example, strict=False, check_trace=False), file)
model = torch.jit.load(io.BytesIO(file.getvalue()))
(plain := torch.jit.optimized_execution(False)).__enter__()
model(*example)
