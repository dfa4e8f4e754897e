"""Shared quantization specs form a cycle, and preparing the model recurses without end."""

import torch
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e import quantizer as q
from torchao.quantization.pt2e.quantize_pt2e import prepare_pt2e

SPEC = q.QuantizationSpec(torch.int8, MinMaxObserver, -128, 127, torch.per_tensor_affine)


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.maximum(x.flip(1), x)


class Annotator(q.Quantizer):
    def annotate(self, model: torch.fx.GraphModule) -> None:
        for node in model.graph.nodes:
            if node.op == "call_function":
                first, *others = node.all_input_nodes
                shared = q.SharedQuantizationSpec((first, node))
                inputs = {first: SPEC} | dict.fromkeys(others, shared)
                node.meta["quantization_annotation"] = q.QuantizationAnnotation(inputs, shared)

    def validate(self, model: torch.fx.GraphModule) -> None:
        pass


x = torch.randn(2, 6)
prepared = prepare_pt2e(torch.export.export(Net(), (x,)).module(), Annotator())
torch.testing.assert_close(prepared(x), Net()(x))
