"""tvm-compiler: On a CPU, TVM reads a float8 zero as 2^-7, and gets subnormals wrong.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import onnx, tvm, torch, torch.nn as nn
from tvm.relax.frontend.onnx import from_onnx
from tvm import relax
class Model(nn.Module):
    def forward(self, t0):
        t1 = (t0 / 8e-06).clamp(-448, 448).to(torch.float8_e4m3fn)
        return t1.float() * 8e-06
example = (torch.tensor([[0.0], [0.0]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
torch.onnx.export(torch.export.export(model, example), (), path := tempfile.mkdtemp() + '/model.onnx', input_names=['input0'], opset_version=22)
def flat(value):
    return [value.numpy()] if hasattr(value, 'numpy') else [y for x in value for y in flat(x)]
file = onnx.load(path)
module = from_onnx(file)
device = tvm.cpu()
main = relax.VirtualMachine(tvm.compile(module, tvm.target.Target('llvm')), device)['main']
def run(*xs):
    return flat(main(*[tvm.runtime.tensor(x, device) for x in xs]))
run_all = run
run = lambda *xs: run_all(*(xs[int(x.name[5:].partition('.')[0])] for x in file.graph.input))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=9.5e-44)
