"""No package that quantfuzz loads reports its use."""

import os
import re
import subprocess
import sys

import pytest

from quantfuzz.findings import corpus

PROBE = """
import os, sys

def convert(job):
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    assert sys.modules["openvino_telemetry"] is None
    raise LookupError("the telemetry is off")
"""
RUN = "--converter probe.py:convert --cases 1 --seed 1 --jobs 1 --flows native --ops relu"
CALL = """
import quantfuzz, probe, torch
model = lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8).dequantize()
print(quantfuzz.check(model, probe.convert, (torch.randn(4),)))
"""


def python(folder, *words):
    (folder / "probe.py").write_text(PROBE)
    environment = {key: x for key, x in os.environ.items() if "TELEMETRY" not in key}
    command = [sys.executable, *words]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


def test_it_is_off_in_a_command_and_in_its_reproducer(tmp_path):
    assert "is off" in python(tmp_path, "-m", "quantfuzz", "run", *RUN.split())
    [script] = tmp_path.glob("quantfuzz-out/findings/*crash*/repro.py")
    assert "LookupError: the telemetry is off" in python(tmp_path, script)


def test_it_is_off_in_the_python_functions(tmp_path):
    assert "LookupError: the telemetry is off" in python(tmp_path, "-c", CALL)


def test_it_is_off_before_a_conftest_can_load_onnxruntime(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "import os; print(os.environ['ORT_DISABLE_TELEMETRY'] * 9)"
    )
    assert "1" * 9 in python(tmp_path, "-m", "pytest", "-s")


@pytest.mark.parametrize("package", ["onnx", "openvino"])
def test_it_is_off_in_the_bundled_reproducers(package):
    scripts = [x.read_text().split('"""', 2)[2] for x in corpus.BUNDLED.glob("*/repro.py")]
    loading = [x for x in scripts if re.search(rf"import .*{package}|from {package}", x)]
    switch = "openvino_telemetry" if package == "openvino" else "ORT_DISABLE_TELEMETRY"
    assert loading
    assert [x for x in loading if switch not in x or "ORT_DISABLE_TELEMETRY" not in x] == []
