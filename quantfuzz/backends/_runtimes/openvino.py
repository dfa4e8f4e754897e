from typing import Any

import openvino as ov


def load(path: Any, options: dict[str, str]) -> Any:
    # By default it computes in half precision where it can, and quantizes float activations itself.
    config = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    config |= {"INFERENCE_NUM_THREADS": 1, "EXECUTION_MODE_HINT": options["mode"].upper()}
    compiled = ov.compile_model(path, "CPU", config)
    return lambda *xs: list(compiled(xs).to_tuple())
