"""pytorch-serializer: The state_dict of a quantized Sigmoid lacks its output scale and zero point.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import io, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn as nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.sigmoid_t1 = nnq.Sigmoid(1.0, 0)
    def forward(self, t0):
        return self.sigmoid_t1(torch.quantize_per_tensor(t0, 0.04, 0, torch.quint8)).dequantize()
example = (torch.tensor([[1.0, 0.8]]),)
model = Model().eval()
model.sigmoid_t1.output_scale = 0.005
model.sigmoid_t1.output_zero_point = 0
before = model(*example)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
file = io.BytesIO()
torch.save(model.state_dict(), file)
model = Model().eval()
model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
torch.testing.assert_close(model(*example), before, rtol=0, atol=0, equal_nan=True)
