"""Preparing a model fails when an annotated op has a keyword argument."""

import torch
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e import quantizer as q
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e

SPEC = q.QuantizationSpec(torch.int8, MinMaxObserver, -128, 127, torch.per_tensor_affine)


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.add(x, x.relu(), alpha=2)


class Annotator(q.Quantizer):
    def annotate(self, model: torch.fx.GraphModule) -> None:
        for node in model.graph.nodes:
            if node.target == torch.ops.aten.add.Tensor:
                inputs = dict.fromkeys(node.args, SPEC)
                node.meta["quantization_annotation"] = q.QuantizationAnnotation(inputs, SPEC)

    def validate(self, model: torch.fx.GraphModule) -> None:
        pass


x = torch.randn(2, 6)
prepared = prepare_pt2e(torch.export.export(Net(), (x,)).module(), Annotator())
torch.testing.assert_close(prepared(x), Net()(x))
