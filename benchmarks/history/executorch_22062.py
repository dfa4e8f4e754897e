"""The XNNPACK quantizer turns an integer scalar into a float, which breaks index arithmetic."""

import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = torch.nn.Embedding(8, 4)
        self.fc = torch.nn.Linear(4, 3)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.fc(self.table(tokens + 2))


model, tokens = Net().eval(), torch.tensor([0, 3, 5])
quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config())
prepared = prepare_pt2e(torch.export.export(model, (tokens,)).module(), quantizer)
torch.testing.assert_close(prepared(tokens), model(tokens))
