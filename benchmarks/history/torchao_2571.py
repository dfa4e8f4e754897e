"""The 8-bit activation, 4-bit weight quantizer keeps its scales in the wrong precision."""

import torch
from torchao.quantization import Int8DynActInt4WeightQuantizer

model = torch.nn.Sequential(torch.nn.Linear(64, 8, bias=False)).eval()
quantizer = Int8DynActInt4WeightQuantizer(
    groupsize=32, precision=torch.bfloat16, scales_precision=torch.float32
)
layer = quantizer.quantize(model)[0]
assert layer.scales.dtype == torch.float32, layer.scales.dtype
