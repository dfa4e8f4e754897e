"""How a model's source quantizes, computes and dequantizes. Each flow starts from one style."""

from collections.abc import Callable

from quantfuzz.generators.graph import Observers, Quantization, Storage
from quantfuzz.generators.ops.base import Op
from quantfuzz.generators.site import Site

_NATIVE_DTYPES = {"uint8": "torch.quint8", "int8": "torch.qint8"}

# Adds a submodule, given a stem for its name and its constructor, and gives the attribute.
Declare = Callable[[str, str], str]


class Style:
    """A plain float model, for flows that place the quantization themselves."""

    explicit = False  # whether the source says which tensors are quantized
    definitions: tuple[str, ...] = ()  # lines that its source needs before the model's class
    storages: tuple[Storage, ...] = ()  # the unusual ways in which it can hold a weight

    def under(self, settings: Observers) -> "Style":
        """Give the style for a case with these settings."""
        return self

    def quantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return value

    def dequantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return value

    def on_codes(self, op: Op, site: Site) -> str | None:
        """The node as a quantized kernel, or None to dequantize around its float form."""
        return None

    def on_floats(self, op: Op, site: Site) -> str:
        call = op.spell(site, site.node.spelling)
        if not site.node.relu:
            return call
        relu = site.declare("nn.ReLU()", "_relu") if site.node.spelling == "module" else "F.relu"
        return f"{relu}({call})"


class Native(Style):
    """Quantized tensors, modules and ops with explicit parameters."""

    explicit = True

    def quantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        parameters = f"{quantization.scale!r}, {quantization.zero_point}"
        dtype = _NATIVE_DTYPES[quantization.dtype]
        return f"torch.quantize_per_tensor({value}, {parameters}, {dtype})"

    def dequantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return f"{value}.dequantize()"

    def on_codes(self, op: Op, site: Site) -> str | None:
        return op.native(site)


class Eager(Style):
    """A float model with the stubs and FloatFunctionals that eager mode asks for."""

    explicit = True

    def quantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return f"{declare('quant', 'tq.QuantStub()')}({value})"

    def dequantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return f"{declare('dequant', 'tq.DeQuantStub()')}({value})"

    def on_codes(self, op: Op, site: Site) -> str | None:
        return op.eager(site)

    def on_floats(self, op: Op, site: Site) -> str:
        if site.node.spelling.startswith("module"):
            site.set_qconfig("None")
        return super().on_floats(op, site)
