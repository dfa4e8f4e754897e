"""The x86 quantizer refuses a linear layer that is called twice."""

import torch
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(4, 4)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(self.fc(x) + x)


torch.manual_seed(0)
model, x = Net().eval(), torch.randn(2, 4)
expected = model(x)
config = x86.get_default_x86_inductor_quantization_config()
quantizer = x86.X86InductorQuantizer().set_global(config)
prepared = prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
torch.testing.assert_close(prepared(x), expected, atol=1e-4, rtol=1e-4)
