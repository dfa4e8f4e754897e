"""The recipes of the flows that give a float ONNX file to one of onnxruntime's own quantizers.

In them, `model` is a ModelProto before and after `quantize`.
"""

from quantfuzz.generators.graph import CaseFields
from quantfuzz.generators.recipes import Ingredients

_CALIBRATORS = {"minmax": "", "moving_average": "", "histogram": "Percentile"}


def export_lines(case: CaseFields) -> list[str]:
    """The exporter is not under test here, and the legacy one takes a thirtieth of the time."""
    names = [f"input{at}" for at in range(len(case.graph.inputs))]
    axes = f", dynamic_axes={dict.fromkeys(names, (0,))}".replace("(0,)", "[0]")
    keywords = f"input_names={names}{axes * bool(case.graph.batch)}, opset_version=20, dynamo=False"
    return [
        f"torch.onnx.export(model, inputs[0], file := io.BytesIO(), {keywords})",
        "model = onnx.load_from_string(file.getvalue())",
    ]


def static(given: Ingredients) -> list[str]:
    case, observers = given.case, given.case.observers
    bits = 16 if "int16" in case.graph.schemes else 8
    extra = {
        "ActivationSymmetric": observers.symmetric,
        "CalibMovingAverage": observers.kind == "moving_average",
    }
    extra = {key: value for key, value in extra.items() if value}
    method = _CALIBRATORS[observers.kind]
    keywords = {
        "quant_format": observers.operators and "oq.QuantFormat.QOperator",
        "activation_type": f"oq.QuantType.Q{'U' * observers.unsigned}Int{bits}",
        "calibrate_method": method and f"oq.CalibrationMethod.{method}",
        "extra_options": extra,
    }
    arguments = "args[0]" if case.graph.list_input else "args"
    feed = f"{{x.name: {arguments}[int(x.name[5:])].numpy() for x in model.graph.input}}"
    return [
        f"feeds = iter([{feed} for args in calibration])",
        "reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))",
        *_through_files(given, "quantize_static", ", reader", keywords),
    ]


def dynamic(given: Ingredients) -> list[str]:
    keywords = {"weight_type": given.case.observers.unsigned and "oq.QuantType.QUInt8"}
    return _through_files(given, "quantize_dynamic", "", keywords)


def nbits(given: Ingredients) -> list[str]:
    observers = given.case.observers
    has_int4 = "int4_weights" in given.case.graph.schemes
    keywords = {
        "bits": (2 if observers.two_bits else 4) if has_int4 else 8,
        "block_size": observers.block_size,
        "is_symmetric": observers.symmetric,
        "accuracy_level": observers.accuracy_level,
        "quant_format": not observers.operators and "oq.QuantFormat.QDQ",
    }
    return [
        f"quantizer = MatMulNBitsQuantizer(model{_written(keywords)})",
        "quantizer.process()",
        "return quantizer.model.model",
    ]


def _through_files(
    given: Ingredients, function: str, arguments: str, keywords: dict[str, object]
) -> list[str]:
    observers, prefixes = given.case.observers, tuple(f"/{name}/" for name in given.islands)
    in_float = f"[x.name for x in model.graph.node if x.name.startswith({prefixes})]"
    keywords |= {
        "per_channel": observers.per_channel,
        "reduce_range": observers.seven_bit_weights,
        "nodes_to_exclude": prefixes and in_float,
    }
    preprocess = "    oq.quant_pre_process(file, file := folder + '/prepared.onnx')"
    return [
        "with tempfile.TemporaryDirectory() as folder:",
        "    onnx.save(model, file := folder + '/float.onnx')",
        *[preprocess] * observers.preprocessed,
        f"    oq.{function}(file, file := folder + '/small.onnx'{arguments}{_written(keywords)})",
        "    model = onnx.load(file)",
        "scales = [x for x in model.graph.initializer if x.name.endswith('_scale')]",
        "largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]",
        "assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'",
        "return model",
    ]


def _written(keywords: dict[str, object]) -> str:
    """Those that are false are left at their defaults."""
    return "".join(f", {key}={value}" for key, value in keywords.items() if value)
