"""onnxruntime-quantizer: With QOperator, quantize_static clips a pad's value to the range of its input.
Seen on torch 2.13.0+cpu, onnxruntime 1.32.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys, tempfile, types
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import contextlib
import io
import tempfile
import types
import onnx
import onnxruntime.quantization as oq
import torch
import torch.nn.functional as F
from torch import nn
from typing import Any
import onnxruntime
def load(path: Any, options: dict[str, str]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = int(options.get("threads", 1))
    if options.get("prepacking") == "false":
        settings.add_session_config_entry("session.disable_prepacking", "1")
    if options["optimize"] == "false":
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    def run(*xs: Any) -> list[Any]:
        # The inputs are input0, input1 and so on. A scripted list becomes one ONNX sequence.
        feed = {x.name: xs[int(x.name[5:].partition(".")[0])] for x in session.get_inputs()}
        return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
    return run
class Model(nn.Module):
    def forward(self, t0):
        t1 = torch.mul(t0, t0)
        t2 = torch.permute(t1, dims=(2, 1, 0, 3))
        t3 = F.pad(t2, pad=(1, 0, 0, 1), value=3.65)
        return t3
def quantize(model, calibration):
    feeds = iter([{x.name: args[int(x.name[5:])].numpy() for x in model.graph.input} for args in calibration])
    reader = types.SimpleNamespace(get_next=lambda: next(feeds, None))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        onnx.save(model, file := 'float.onnx')
        oq.quantize_static(file, file := 'small.onnx', reader, quant_format=oq.QuantFormat.QOperator, activation_type=oq.QuantType.QInt8, reduce_range=True)
        model = onnx.load(file)
    scales = [x for x in model.graph.initializer if 'scale' in x.name]
    largest = [abs(onnx.numpy_helper.to_array(x)).max() for x in scales]
    assert all(x < torch.inf for x in largest), 'a scale is infinite or NaN'
    onnx.checker.check_model(model, full_check=True)
    return model
inputs = [(torch.tensor([[[[1.56]]]]),)]
model = Model().eval()
torch.onnx.export(model, inputs[0], file := io.BytesIO(), input_names=['input0'], opset_version=20, dynamo=False)
model = onnx.load_from_string(file.getvalue())
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
onnx.save(model, onnx_file := tempfile.mkdtemp() + '/model.onnx')
converted = onnx_file
run = load(converted, {'optimize': 'true'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[[3.65, 2.4335997], [3.65, 3.65]]]])
torch.testing.assert_close(got, right, rtol=0, atol=0.0866)
