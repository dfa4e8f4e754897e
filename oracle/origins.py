"""Follows two facts through a trace that an interval does not show."""

from quantfuzz.oracle.trace import VIEW, Ref, Step

_COPIES = (VIEW, "aten::clone", "aten::_to_copy")
_PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm")
_UNGROUPED = 32  # onnxruntime gives a weight that has no groups blocks of this size.


class Origins:
    """Knows which constants are dequantized weights, and which floats are cast from integers."""

    def __init__(self) -> None:
        self._groups: dict[int, int] = {}  # The size of a weight's groups, by Ref.index.
        self._whole: set[int] = set()

    def note(self, step: Step) -> None:
        result, source = step.results[0], next(iter(step.operands), None)
        if source is None:
            return
        if result.constant and "::dequantize_" in step.op:
            self._groups[result.index] = _group_size(step)
        elif step.op in _COPIES and source.index in self._groups:
            self._groups[result.index] = self._groups[source.index]
        if step.op in _COPIES and all(map(self.is_whole, step.operands)):
            self._whole.add(result.index)

    def is_whole(self, ref: Ref) -> bool:
        return ref.index in self._whole or not (ref.dtype.is_floating_point or ref.grid)

    def weight_group(self, step: Step) -> int | None:
        """If the step multiplies by a quantized matrix, give the size of that one's groups."""
        is_product = step.op in _PRODUCTS and not step.operands[-2].constant
        return self._groups.get(step.operands[-1].index) if is_product else None


def _group_size(step: Step) -> int:
    length = step.results[0].shape[-1] if step.results[0].shape else 1
    if step.op == "quantized_decomposed::dequantize_per_channel_group":
        return int(step.args[6])
    is_grouped = step.op == "torchao::dequantize_affine" and step.args[1][-1] < length
    return int(step.args[1][-1]) if is_grouped else _UNGROUPED
