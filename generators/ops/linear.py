"""Linear layers and matrix products."""

from collections.abc import Sequence

from quantfuzz.generators.arrays import Shape
from quantfuzz.generators.drawing import Call, Draw, Tensor
from quantfuzz.generators.graph import Node
from quantfuzz.generators.ops.arithmetic import broadcasts_with, draw_broadcastable
from quantfuzz.generators.ops.base import MAX_RANK, Op, Setting
from quantfuzz.generators.ops.weighted import Weighted
from quantfuzz.generators.scales import draw_weights
from quantfuzz.generators.site import Site


class Linear(Weighted):
    name = "linear"
    ranks = (2, 2, *range(1, MAX_RANK + 1))
    spellings = {
        "function": "F.linear({x}, {weight}, bias={bias})",
        "positional": "F.linear({x}, {weight}, {bias})",
        "module": "nn.Linear({sizes})",
    }

    def accepts(self, shape: Shape, first_free_axis: int) -> bool:
        return len(shape) > first_free_axis

    def fit(self, d: Draw, shape: Shape) -> Shape:
        long_reduction = len(shape) == 2 and d.chance(0.15)
        return (min(shape[0], 2), d.choice([129, 300, 512, 1025])) if long_reduction else shape

    def draw(self, d: Draw, x: Tensor) -> Call:
        outputs = d.integer(8, 40) if d.chance(0.1) else d.integer(1, 7)
        return draw_weights(d, x, (outputs, x.shape[-1]), 0, outputs)

    def fields(self, site: Site) -> dict[str, str]:
        outputs, inputs = site.node.parameters["weight"].shape
        sizes = f"{inputs}, {outputs}, {'bias' in site.node.parameters}"
        return {**super().fields(site), "sizes": sizes}

    def has_kernel(self, node: Node, setting: Setting) -> bool:
        assert node.weight_quantization is not None
        if len(setting.shapes[0]) < 2:
            return False
        if setting.engine == "onednn":
            return not any(node.weight_quantization.zero_points)
        return setting.dtype == "uint8"

    def native_constructor(self, site: Site) -> str:
        return self.render(
            f"{'nniq.LinearReLU' if site.node.relu else 'nnq.Linear'}({{sizes}})", site
        )

    def refit(self, node: Node, shapes: Sequence[Shape]) -> Node:
        return self.cropped(node, 1, shapes[0][-1])


class Matmul(Op):
    name = "matmul"
    arity = 2
    ranks = range(1, MAX_RANK + 1)
    kernel = "special"
    spellings = {
        "function": "torch.matmul({x}, {y})",
        "operator": "{x} @ {y}",
        "method": "{x}.matmul({y})",
    }

    def accepts(self, shape: Shape, first_free_axis: int) -> bool:
        return len(shape) in self.ranks and len(shape) > 2 * first_free_axis

    def draw(self, d: Draw, x: Tensor) -> Call:
        def fits(shape: Shape) -> bool:
            inner = shape[-2:][:1] == x.shape[-1:]
            return inner and broadcasts_with(d, x.shape[:-2], shape[:-2])

        def otherwise() -> Shape:
            if not d.first_free_axis and d.chance(0.1):
                return x.shape[-1:]
            batch = draw_broadcastable(d, x.shape[:-2])[2 - MAX_RANK :]
            return (*batch, x.shape[-1], d.integer(1, 6))

        return Call(others=[d.operand(fits, otherwise)])

    def has_kernel(self, node: Node, setting: Setting) -> bool:
        a, b = setting.shapes
        return len(a) == len(b) >= 2 and a[:-2] == b[:-2]

    def native(self, site: Site) -> str:
        output = f"{site.output.scale!r}, {site.output.zero_point}"
        return self.render(f"torch.ops.quantized.matmul({{x}}, {{y}}, {output})", site)

    def eager(self, site: Site) -> str:
        return f"{site.declare('nnq.FloatFunctional()')}.matmul({', '.join(site.operands)})"


class Bmm(Matmul):
    name = "bmm"
    ranks = range(3, 4)
    spellings = {"function": "torch.bmm({x}, {y})", "method": "{x}.bmm({y})"}

    def draw(self, d: Draw, x: Tensor) -> Call:
        leading = (x.shape[0], x.shape[2])
        other = d.operand(lambda shape: shape[:-1] == leading, lambda: (*leading, d.integer(1, 6)))
        return Call(others=[other])


SPECS: list[Op] = [Linear(), Matmul(), Bmm()]
