"""litert-kernels: Under a static recipe, a matmul with a batch of constant matrices gives zeros.
Seen on torch 2.13.0+cpu, ai-edge-litert 2.3.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, pathlib, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
from ai_edge_quantizer import quantizer as aeq
from ai_edge_quantizer import recipe as aeq_recipes
from ai_edge_litert import interpreter as lite
from ai_edge_litert.tools import flatbuffer_utils
import litert_torch
import contextlib
import tempfile
import torch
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
        self.constant_t1 = nn.Parameter(torch.ones((2, 2, 2)))
    def forward(self, t0):
        t1 = self.constant_t1
        t2 = torch.matmul(t0, t1)
        return t2
def quantize(model, calibration):
    quantizer = aeq.Quantizer(bytearray(model), aeq_recipes.static_wi8_ai8())
    feeds = {'serving_default': [{f'args_{at}': x.numpy() for at, x in enumerate(args)} for args in calibration * 8]}
    model = quantizer.quantize(quantizer.calibrate(feeds, num_threads=1), enable_progress_report=False).quantized_model
    file = flatbuffer_utils.read_model_from_bytearray(bytearray(model))
    named = {x.tensorIndex for x in file.signatureDefs[0].outputs}
    assert named == {*file.subgraphs[0].outputs}, 'the signature has an inner tensor'
    plain = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = lite.Interpreter(None, bytes(model), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    return model
inputs = [(torch.tensor([[[-1.42, -4.14], [-3.8, -1.1]], [[0.726, 3.16], [4.22, -1.22]]]),)]
model = Model().eval()
model.constant_t1.data = torch.tensor([[[0.118, 0.353], [0.471, 2.82]], [[0.294, 1.44], [0.0882, -1.71]]])
model.requires_grad_(False)
with contextlib.redirect_stdout(None):
    model = litert_torch.convert(model, inputs[0]).model_content()
model = quantize(model, inputs)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
pathlib.Path(tflite_file := tempfile.mkstemp()[1]).write_bytes(model)
converted = tflite_file
run = load(converted, {'kernels': 'xnnpack'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = torch.tensor([[[-2.0737865, -12.123675], [-0.9571322, -4.466617]], [[0.4785661, -4.307095], [1.1166543, 8.135624]]])
torch.testing.assert_close(got, right, rtol=0, atol=0.0806)
