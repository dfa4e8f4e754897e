"""ai-edge-quantizer: The signature names an inner tensor, where a returned tensor is also converted for a reader.
Seen on torch 2.13.0+cpu, ai-edge-quantizer 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
from ai_edge_quantizer import quantizer as aeq
from ai_edge_quantizer import recipe as aeq_recipes
from ai_edge_litert import interpreter as litert
from ai_edge_litert.tools import flatbuffer_utils
import litert_torch
import contextlib
import torch
import torch.nn.functional as F
from torch import nn
class Model(nn.Module):
    def forward(self, t6):
        t7 = F.relu6(t6)
        return t6, t7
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
inputs = [(torch.tensor([[1.0, 1.0], [1.0, 1.0]]),)]
model = Model().eval()
with contextlib.redirect_stdout(None):
    model = litert_torch.convert(model, inputs[0]).model_content()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
