"""How a model's source quantizes, computes and dequantizes. Each flow starts from one style."""

from collections.abc import Callable, Sequence

from quantfuzz.generators.arrays import Array
from quantfuzz.generators.graph import Quantization, WeightQuantization
from quantfuzz.generators.ops.base import Op
from quantfuzz.generators.site import Site

_NATIVE_DTYPES = {"uint8": "torch.quint8", "int8": "torch.qint8"}

# Adds a submodule, given a stem for its name and its constructor, and gives the attribute.
Declare = Callable[[str, str], str]


class Style:
    """A plain float model, for flows that place the quantization themselves."""

    explicit = False  # whether the source says which tensors are quantized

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


class Decomposed(Style):
    """Float ops between quantized_decomposed ops, on plain integer tensors."""

    explicit = True

    def quantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return f"qd.quantize_per_tensor({value}, {_decomposed_args(quantization)})"

    def dequantize(self, value: str, quantization: Quantization, declare: Declare) -> str:
        return f"qd.dequantize_per_tensor({value}, {_decomposed_args(quantization)})"

    def on_floats(self, op: Op, site: Site) -> str:
        if op.quantizes_weight:
            site.node = site.node.replace(spelling="function")  # a module cannot take its weight
            self._dequantize_parameters(site)
        return super().on_floats(op, site)

    def _dequantize_parameters(self, site: Site) -> None:
        quantization, parameters = site.weight_quantization, site.node.parameters
        site.parameters["weight"] = self._constant(site, "weight", quantization, "int8")
        source = site.operand_quantization
        if quantization.int32_bias and source and "bias" in parameters:
            scales = [source.scale * scale for scale in quantization.scales]
            if quantization.axis is not None:
                scales *= parameters["bias"].shape[0] // len(scales)  # once for each group
            if _fits_int32(parameters["bias"], scales):
                axis = None if quantization.axis is None else 0
                on_grid = quantization.replace(
                    scales=scales, zero_points=[0] * len(scales), axis=axis
                )
                site.parameters["bias"] = self._constant(site, "bias", on_grid, "int32")

    def _constant(self, site: Site, key: str, quantization: WeightQuantization, dtype: str) -> str:
        scales, zero_points = list(quantization.scales), list(quantization.zero_points)
        limits = "-128, 127, torch.int8" if dtype == "int8" else "-2**31, 2**31 - 1, torch.int32"
        if quantization.axis is None:
            kind = "per_tensor"
            at_build = at_run = f"{scales[0]!r}, {zero_points[0]}"
        else:
            kind = "per_channel"
            values = f"torch.tensor({scales})", f"torch.tensor({zero_points})"
            buffers = (
                site.buffer(f"{key}_scales", values[0], (len(scales),)),
                site.buffer(f"{key}_zero_points", values[1], (len(scales),), "int64"),
            )
            at_build, at_run = (
                f"{', '.join(pair)}, {quantization.axis}" for pair in (values, buffers)
            )
        codes = f"qd.quantize_{kind}({site.value(key)}, {at_build}, {limits})"
        buffer = site.buffer(key, codes, site.node.parameters[key].shape, dtype)
        return f"qd.dequantize_{kind}({buffer}, {at_run}, {limits})"


def _fits_int32(bias: Array, scales: Sequence[float]) -> bool:
    return bool(abs(bias.values).max() / min(scales) < 2**30)


def _decomposed_args(quantization: Quantization) -> str:
    low, high = quantization.code_range
    parameters = f"{quantization.scale!r}, {quantization.zero_point}"
    return f"{parameters}, {low}, {high}, torch.{quantization.dtype}"
