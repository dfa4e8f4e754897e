"""What the backends that use litert-torch share: its scheme, and its export."""

import math
from typing import Any

from quantfuzz.core.halves import ConversionScript

# pip refuses them together: litert-torch pins a typing-extensions that TVM cannot use.
INSTALL = "pip install litert-torch tflite && pip install -U typing-extensions pydantic"
_MOST_TERMS = 2**31 // (255 * 127)  # that its int32 accumulator is sure to hold


def export(script: ConversionScript, stage: str, keywords: str = "") -> None:
    """Write `unfolded` to the file `converted`."""
    script.given("folder")
    script.need("import contextlib", "import litert_torch")
    script.run(
        stage,
        "with contextlib.redirect_stdout(None):",
        f"    exported = litert_torch.convert(unfolded, arguments{keywords})",
        "exported.export(converted := folder + '/exported.tflite')",
    )


def _terms(node: Any) -> int:
    """The most products that a layer adds up for one result."""
    first, *rest = node.shapes[-1]
    if node.op.startswith("conv_transpose"):
        return int(first // node.args["groups"] * math.prod(rest[1:]))
    return 0 if node.op.startswith("embedding") else int(math.prod(rest))


def is_exportable(node: Any) -> bool:
    """By TFLite's specification: signed codes over their whole range, and symmetric weights."""
    if node.args.get("alpha", 1) != 1:  # litert-torch has no alpha
        return False
    weights = [x for x in node.schemes if x.role == "weight"]
    if weights and _terms(node) > _MOST_TERMS:
        return False
    is_plain = all(x.dtype == "int8" and not x.dynamic for x in node.schemes)
    is_whole = all(
        (x.quant_min, x.quant_max) == (-128, 127) for x in node.schemes if x not in weights
    )
    is_by_output = all(x.granularity in ("tensor", "axis") for x in weights)
    return is_plain and is_whole and is_by_output and all(x.symmetric for x in weights)
