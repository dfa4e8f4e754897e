"""An op before a dynamically quantized convolution reads its input in the wrong layout."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = torch.nn.Parameter(torch.rand(1, 4, 1, 1))
        self.conv = torch.nn.Conv2d(4, 6, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x * self.gain)


torch.manual_seed(0)
x = torch.randn(1, 4, 7, 9)
config = xq.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
exported = torch.export.export(Net().eval(), (x,)).module()
prepared = prepare_pt2e(exported, xq.XNNPACKQuantizer().set_global(config))
prepared(x)
quantized = convert_pt2e(prepared)
program = torch.export.export(quantized, (x,))
lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
loaded = Runtime.get().load_program(lowered.buffer)
got = loaded.load_method("forward").execute([x])
torch.testing.assert_close(got[0], quantized(x), atol=0.05, rtol=0)
