"""Batch norm is folded twice into the weights of a convolution that is called twice."""

import torch
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 3, 1)
        self.norm = torch.nn.BatchNorm2d(3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.conv(self.norm(self.conv(x))))


torch.manual_seed(0)
model, x = Net().eval(), torch.randn(1, 3, 4, 4)
model.norm.running_var.fill_(0.25)
expected = model(x)
config = x86.get_default_x86_inductor_quantization_config()
quantizer = x86.X86InductorQuantizer().set_global(config)
prepared = prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
torch.testing.assert_close(prepared(x), expected, atol=1e-4, rtol=1e-4)
