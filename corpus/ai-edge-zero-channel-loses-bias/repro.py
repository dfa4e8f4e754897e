"""ai-edge-quantizer: A channel whose weights are zero or tiny loses its bias.
Seen on torch 2.13.0+cpu, ai-edge-quantizer 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
from ai_edge_quantizer import quantizer as aeq
from ai_edge_quantizer import recipe as aeq_recipes
from ai_edge_litert import interpreter as litert
from ai_edge_litert.tools import flatbuffer_utils
import litert_torch
import contextlib
import tempfile
import torch
import torch.nn.functional as F
from torch import nn
from typing import Any
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
def load(path: str, options: dict[str, str]) -> Any:
    resolver = {
        "reference": OpResolverType.BUILTIN_REF,
        "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        "xnnpack": OpResolverType.BUILTIN,
    }[options["kernels"]]
    threads = int(options.get("threads", 1))
    interpreter = Interpreter(path, num_threads=threads, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    signature = interpreter.get_signature_runner()
    def run(*xs: Any) -> list[Any]:
        # A static quantizer's file takes and gives integers, with the scales that it states.
        feed, outputs = {}, []
        for name, details in signature.get_input_details().items():
            x, (scale, zero_point) = xs[int(name[5:])], details["quantization"]
            if scale:
                limits = np.iinfo(details["dtype"])
                x = np.clip(np.rint(x * np.float32(1 / scale)) + zero_point, limits.min, limits.max)
            feed[name] = np.asarray(x, details["dtype"])
        results = signature(**feed)
        for name in (f"output_{at}" for at in range(len(results))):
            y, (scale, zero_point) = (
                results[name],
                signature.get_output_details()[name]["quantization"],
            )
            outputs.append((y - np.float32(zero_point)) * np.float32(scale) if scale else y)
        return outputs
    vars(run).update(interpreter=interpreter, kernels=options["kernels"])
    return run
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv2d_t1_weight = nn.Parameter(torch.ones((32, 2, 2, 2)))
        self.conv2d_t1_bias = nn.Parameter(torch.ones((32,)))
    def forward(self, t0):
        t1 = F.conv2d(t0, self.conv2d_t1_weight, self.conv2d_t1_bias)
        return t1
def quantize(model, calibration):
    quantizer = aeq.Quantizer(bytearray(model), aeq_recipes.static_wi8_ai8())
    feeds = {'serving_default': [{f'args_{at}': x.numpy() for at, x in enumerate(args)} for args in calibration * 8]}
    model = quantizer.quantize(quantizer.calibrate(feeds, num_threads=1), enable_progress_report=False).quantized_model
    file = flatbuffer_utils.read_model_from_bytearray(bytearray(model))
    named = {x.tensorIndex for x in file.signatureDefs[0].outputs}
    assert named == {*file.subgraphs[0].outputs}, 'the signature has an inner tensor'
    plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = litert.Interpreter(None, bytes(model), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    return model
inputs = [(torch.tensor([[[[0.354, 3.75], [2.28, 0.152]], [[1.82, 2.48], [0.861, 0.405]]]]),)]
model = Model().eval()
model.conv2d_t1_weight.data = torch.tensor([[[[-0.017578125, -0.028320312], [0.01953125, -0.038085938]], [[0.052734375, 0.016601562], [-0.049804688, -0.028320312]]], [[[0.059570312, -0.059570312], [0.01953125, 0.015625]], [[0.016601562, 0.05078125], [0.0126953125, 0.046875]]], [[[-0.0087890625, -0.046875], [0.03125, 0.0126953125]], [[-0.05859375, 0.05078125], [-0.0009765625, 0.034179688]]], [[[0.03125, -0.045898438], [0.04296875, -0.009765625]], [[0.045898438, 0.017578125], [0.056640625, -0.030273438]]], [[[-0.055664062, -0.029296875], [0.013671875, -0.048828125]], [[0.016601562, -0.044921875], [-0.052734375, -0.0029296875]]], [[[-0.0390625, -0.048828125], [0.052734375, 0.052734375]], [[0.015625, -0.047851562], [0.049804688, 0.060546875]]], [[[-0.033203125, -0.047851562], [0.040039062, -0.051757812]], [[0.0048828125, -0.024414062], [-0.022460938, 0.052734375]]], [[[0.048828125, -0.03515625], [-0.0068359375, 0.057617188]], [[-0.045898438, -0.0078125], [-0.01953125, -0.03515625]]], [[[-0.022460938, 0.029296875], [-0.01953125, -0.055664062]], [[-0.0, 0.040039062], [0.015625, -0.01171875]]], [[[0.01953125, 0.040039062], [-0.0234375, 0.017578125]], [[-0.0234375, 0.0068359375], [-0.041015625, -0.020507812]]], [[[0.00390625, 0.020507812], [0.057617188, -0.015625]], [[-0.034179688, 0.047851562], [-0.033203125, 0.053710938]]], [[[0.0048828125, 0.036132812], [-0.036132812, -0.04296875]], [[-0.0146484375, -0.0126953125], [0.0234375, -0.055664062]]], [[[-0.0009765625, 0.020507812], [-0.056640625, -0.01171875]], [[0.009765625, -0.046875], [-0.026367188, 0.030273438]]], [[[-0.045898438, -0.040039062], [-0.0078125, -0.026367188]], [[0.038085938, 0.048828125], [-0.018554688, -0.0146484375]]], [[[-0.0068359375, 0.0234375], [0.01953125, 0.034179688]], [[-0.041015625, -0.0546875], [0.03515625, 0.038085938]]], [[[-0.059570312, -0.0546875], [-0.0048828125, -0.009765625]], [[-0.032226562, 0.021484375], [-0.041992188, 0.01171875]]], [[[-0.0048828125, 0.053710938], [-0.051757812, 0.046875]], [[0.045898438, 0.056640625], [0.028320312, 0.02734375]]], [[[0.056640625, -0.046875], [0.055664062, -0.030273438]], [[0.020507812, 0.048828125], [-0.033203125, -0.0009765625]]], [[[-0.038085938, 0.017578125], [0.0390625, 0.032226562]], [[0.051757812, 0.00390625], [0.009765625, 0.03515625]]], [[[-0.0107421875, -0.01953125], [0.049804688, 0.034179688]], [[0.02734375, 0.053710938], [0.034179688, -0.057617188]]], [[[0.013671875, -0.040039062], [0.0126953125, -0.013671875]], [[-0.0068359375, 0.056640625], [0.033203125, 0.056640625]]], [[[-0.017578125, -0.037109375], [-0.033203125, -0.043945312]], [[-0.0078125, 0.022460938], [0.029296875, -0.030273438]]], [[[-0.044921875, 0.04296875], [-0.0390625, -0.0390625]], [[0.01953125, 0.047851562], [0.055664062, -0.037109375]]], [[[0.0107421875, -0.0234375], [0.055664062, 0.040039062]], [[-0.017578125, 0.032226562], [0.0234375, -0.0546875]]], [[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]], [[[-0.049804688, 0.032226562], [-0.001953125, -0.0029296875]], [[-0.032226562, 0.026367188], [0.03125, -0.0068359375]]], [[[-0.049804688, -0.057617188], [-0.030273438, -0.041015625]], [[-0.0107421875, 0.025390625], [0.052734375, 0.021484375]]], [[[0.013671875, -0.03125], [-0.037109375, 0.045898438]], [[0.033203125, -0.061523438], [0.0146484375, 0.05859375]]], [[[-0.038085938, -0.020507812], [-0.061523438, -0.053710938]], [[0.0146484375, -0.025390625], [0.001953125, 0.045898438]]], [[[-0.033203125, 0.041015625], [-0.017578125, -0.0390625]], [[-0.0234375, 0.049804688], [-0.036132812, 0.041992188]]], [[[-0.026367188, 0.0126953125], [0.015625, -0.05078125]], [[0.0029296875, -0.030273438], [-0.05859375, -0.0107421875]]], [[[-0.0390625, 0.016601562], [-0.030273438, -0.021484375]], [[0.057617188, 0.017578125], [-0.028320312, -0.041015625]]]])
model.conv2d_t1_bias.data = torch.tensor([-1.57, 2.36, 0.378, 1.44, 2.01, 1.06, 0.377, 1.46, -1.59, 1.86, -0.965, 0.156, -0.985, -1.33, -0.874, 1.91, -1.34, -2.55, -1.99, 1.49, 0.125, 1.09, -0.103, -2.23, -0.338, -4.26, 0.584, 1.87, 0.865, 0.336, -1.7, 0.514])
model.requires_grad_(False)
with contextlib.redirect_stdout(None):
    model = litert_torch.convert(model, inputs[0]).model_content()
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
pathlib.Path(tflite_file := tempfile.mkstemp()[1]).write_bytes(model)
converted = tflite_file
run = load(converted, {'kernels': 'xnnpack'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[[-1.5608848]], [[2.3906727]], [[0.30458593]], [[1.5390636]], [[1.7763994]], [[0.9684853]], [[0.219583]], [[1.2046564]], [[-1.4330763]], [[1.8969717]], [[-0.7080908]], [[0.14380372]], [[-1.1482813]], [[-1.349713]], [[-0.9033818]], [[1.6344365]], [[-0.99173343]], [[-2.4539833]], [[-1.7170703]], [[1.7207676]], [[0.18611524]], [[0.91668266]], [[0.13434666]], [[-2.135127]], [[-0.338]], [[-4.130804]], [[0.3725703]], [[1.6242139]], [[0.6101377]], [[0.4987949]], [[-1.7583662]], [[0.5976006]]]])
torch.testing.assert_close(got, right, rtol=0, atol=0.14)
