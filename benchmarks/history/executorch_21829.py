"""A quantized slice gets another scale than its input, so XNNPACK cannot load the model."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(6, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.fc(x)
        return y[:, :2] * y[:, 5:7]


torch.manual_seed(0)
x = torch.randn(3, 6)
config = xq.get_symmetric_quantization_config()
exported = torch.export.export(Net().eval(), (x,)).module()
prepared = prepare_pt2e(exported, xq.XNNPACKQuantizer().set_global(config))
prepared(x)
quantized = convert_pt2e(prepared)
program = torch.export.export(quantized, (x,))
lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
loaded = Runtime.get().load_program(lowered.buffer)
got = loaded.load_method("forward").execute([x])
torch.testing.assert_close(got[0], quantized(x), atol=0.05, rtol=0)
