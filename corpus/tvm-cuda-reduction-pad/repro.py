"""tvm-compiler: On a GPU, a pad that is fused behind a small reduction leaves its padding unwritten.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, signal, sys
if child := os.fork():
    sys.exit({40: 0, 42: 2}.get(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1))
signal.alarm(180)
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
import quantfuzz
quantfuzz.emulate_cuda()  # Leave this out on a real card.
import qrelax
import tvm
from tvm import relax
from typing import Any
import inspect
import sys
def module_of(item: Any, _: object = None) -> Any:
    """With Python's own search, dlight takes over a minute to import its tensor-core rules."""
    return item if inspect.ismodule(item) else sys.modules.get(getattr(item, "__module__", ""))
from unittest.mock import patch
import ctypes
import os
import platform
import sys
from pathlib import Path
from typing import Any
def load(path: Any, options: dict[str, str]) -> Any:
    import tvm.runtime.vm
    device = tvm.device(options["device"], int(options.get("index", 0)))
    library = tvm.runtime.load_module(path) if isinstance(path, str) else path
    main = tvm.runtime.vm.VirtualMachine(library, device, options.get("memory"))["main"]
    def flat(value: Any) -> list[Any]:
        return [value.numpy()] if hasattr(value, "numpy") else [y for x in value for y in flat(x)]
    def run(*xs: Any) -> list[Any]:
        # A traceback keeps these two. Freeing them in a poisoned context would abort the process.
        tensors = [tvm.runtime.tensor(x, device) for x in xs]
        result = main(*tensors)
        device.sync()  # Only now does a kernel's error show.
        return flat(result)
    return run
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv_transpose2d_t7_weight = nn.Parameter(torch.ones((2, 1, 1, 1)))
    def forward(self, t6):
        t7 = F.conv_transpose2d(t6, self.conv_transpose2d_t7_weight, None, stride=(1, 2), output_padding=(0, 1))
        return t7
inputs = [(torch.tensor([[[[3.0, 1.0]], [[1.0, 3.0]]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv_transpose2d_t7_weight.data = torch.tensor([[[[0.09]]], [[[0.12]]]])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
example = inputs[0]
module = qrelax.from_pytorch(model, example)
target = tvm.target.Target({'arch': 'sm_75', 'max_threads_per_block': 1024, 'max_shared_memory_per_block': 49152, 'kind': 'cuda'})
with target:
    module = tvm.transform.Sequential([relax.transform.RemoveRedundantReshape()])(module)
with target:
    relax.transform.LegalizeOps()(module)
with target, patch('inspect.getmodule', module_of):
    module = relax.get_default_pipeline(target)(module)
converted = tvm.compile(module, target, relax_pipeline=None)
run = load(converted, {'device': 'cuda', 'index': '0', 'memory': 'naive'})
got = torch.tensor(run(*(x.numpy() for x in inputs[0]))[0])
right = model(*inputs[0])
torch.testing.assert_close(got, right, rtol=0, atol=2.78e-07)
sys.exit(40)
