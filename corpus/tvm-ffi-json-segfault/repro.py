"""tvm-serializer: Saving a module with a constant as JSON, or as TVMScript with metadata, segfaults.
Seen on torch 2.13.0+cpu, apache-tvm-ffi 0.1.16. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
if sys.argv[-1] != '--child':
    import subprocess
    child = subprocess.run([sys.executable, *sys.argv, '--child'], timeout=180)
    sys.exit({40: 0, 42: 2}.get(child.returncode, 1))
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(42))
import qrelax, tvm, torch, torch.nn as nn
class Model(nn.Module):
    def forward(self, t4):
        return torch.quantize_per_tensor(t4, 100000.0, 0, torch.quint8).dequantize()
example = (torch.tensor([[1.23e+07, 8.24e+06], [-1.24e+07, 7.02e+06]]),)
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
module = tvm.ir.load_json(tvm.ir.save_json(qrelax.from_pytorch(model, example, keep_quantized_weight=True, dynamic_batch=False)))
sys.exit(40)
