"""The interface for making a model return intermediate tensors. A site is one such tensor."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

# How a tensor is returned: the name of its method to call, or None for the tensor itself. Each
# method copies, so a later in-place op changes nothing. ONNX has no natively quantized outputs.
Form = Literal["dequantize", "int_repr", "clone"] | None
Taps = Mapping[int, Form]  # by site


class Sites(Protocol):
    """One for each tensor that the model's own code makes, in the order of running."""

    @property
    def scopes(self) -> Sequence[str]:
        """For each site, the path of the module that runs it."""

    def returning(self, taps: Taps) -> Any:
        """A model of the same kind and with the same weights. It returns these after its own."""
