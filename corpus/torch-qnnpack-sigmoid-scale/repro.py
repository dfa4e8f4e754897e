"""pytorch-kernel: Quantized sigmoid with its own output scale fails an internal assertion on qnnpack.
Seen on torch 2.13.0+cpu. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.ao.nn.quantized as nnq
torch.backends.quantized.engine = 'qnnpack'
t0 = torch.tensor([[1.06, 1.64], [1.14, 0.399]])
sigmoid_t1 = nnq.Sigmoid(1.0, 0)
sigmoid_t1.output_scale = 0.003
sigmoid_t1.output_zero_point = 0
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
t0 = torch.quantize_per_tensor(t0, 0.007, 0, torch.quint8)
result = sigmoid_t1(t0).dequantize()
