"""litert-torch: After an export round-trip, a tensor that forward builds from a list fails to convert.
Seen on torch 2.13.0+cpu, litert-torch 0.10.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import contextlib, os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import litert_torch
import contextlib
import io
import tempfile
import torch
from torch import nn
from litert_torch.quantize.quant_config import QuantConfig
from typing import Any
def with_few_bins(config: Any) -> Any:
    """A histogram observer's search over its default 2048 takes longer than a conversion."""
    from dataclasses import replace
    if config.input_activation.is_dynamic:
        return config
    own = config.input_activation.observer_or_fake_quant_ctr.p
    observer = own.func.with_args(**own.keywords, bins=64)
    spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return replace(config, input_activation=spec, output_activation=spec)
def own_quantizer(kind: str) -> Any:
    from litert_torch.quantize import pt2e_quantizer
    config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=kind == "per_channel")
    return pt2e_quantizer.PT2EQuantizer().set_global(with_few_bins(config))
class Model(nn.Module):
    def forward(self, t3):
        t4 = torch.index_select(t3, 0, torch.tensor((0, 0)))
        return t4
inputs = [(torch.tensor([[1.22]]),)]
model = Model().eval()
file = io.BytesIO()
torch.export.save(torch.export.export(model, inputs[0]), file)
program = torch.export.load(io.BytesIO(file.getvalue()))
model = program.module()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
program = program
folder = tempfile.mkdtemp()
unfolded = program.module()
arguments = program.example_inputs[0]
config = QuantConfig(pt2e_quantizer=own_quantizer('per_channel'))
with contextlib.redirect_stdout(None):
    exported = litert_torch.convert(unfolded, arguments, quant_config=config)
exported.export(converted := folder + '/exported.tflite')
