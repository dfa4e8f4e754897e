"""pytorch-kernel: A bias beyond the int32 accumulator is lost on qnnpack.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq, torch.nn.functional as F
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[0.0001]])
linear_t1 = nnq.Linear(1, 1, True)
linear_t1.set_weight_bias(torch.quantize_per_tensor(torch.tensor([[1e-05]]), 1e-05, 0, torch.qint8), torch.tensor([10.0]))
linear_t1.scale = 1.0
linear_t1.zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.0001, 0, torch.quint8)
got = linear_t1(t0).dequantize()
right = F.linear(t0.dequantize(), torch.tensor([[1e-05]]), bias=torch.tensor([10.0]))
torch.testing.assert_close(got, right, rtol=0, atol=0.000123)
