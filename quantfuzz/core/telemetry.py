"""Turns off the telemetry of the packages under test, several of which report by default."""

import os
import sys


def set_switches() -> None:
    """Set the variables that these packages read as they load. Child processes inherit them."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def turn_off() -> None:
    """Prepare this process for a converter or a model, which may import anything."""
    set_switches()
    # OpenVINO and NNCF have no such variable, but use a stub if this package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    if onnxruntime := sys.modules.get("onnxruntime"):  # it may have loaded before quantfuzz
        onnxruntime.disable_telemetry_events()
