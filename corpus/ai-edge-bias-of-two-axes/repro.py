"""ai-edge-quantizer: A bias of two axes gets its scales along the first, which the interpreter refuses.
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
    def __init__(self):
        super().__init__()
        self.constant_t5 = nn.Parameter(torch.ones((5,)))
        self.linear_t2_weight = nn.Parameter(torch.ones((5, 2)))
        self.linear_t2_bias = nn.Parameter(torch.ones((5,)))
    def forward(self, t1):
        t5 = self.constant_t5
        t2 = F.linear(t1, self.linear_t2_weight, bias=self.linear_t2_bias)
        t6 = torch.mul(t5, t2)
        return t6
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
inputs = [(torch.tensor([[0.000424, 0.0], [0.00014, 0.0]]),)]
model = Model().eval()
model.constant_t5.data = torch.tensor([0.359, -0.625, -0.675, -1.1, 0.732])
model.linear_t2_weight.data = torch.tensor([[-0.04288056, 0.0], [-0.23584308, 0.20904273], [0.27872363, 0.1608021], [0.01072014, 0.305524], [0.24120314, -0.04288056]])
model.linear_t2_bias.data = torch.tensor([0.000377, -0.000206, -0.000156, 3.39e-05, -0.00036])
model.requires_grad_(False)
with contextlib.redirect_stdout(None):
    model = litert_torch.convert(model, inputs[0]).model_content()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
model = quantize(model, inputs)
