"""Exits 1 while the bug lives, 0 once it is fixed, and 2 if the set-up is broken.

It needs no GPU: the kernel is scheduled for CUDA, and its threads then run as loops on the CPU.
"""
import os, re, sys, traceback
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))
import numpy as np
import tvm
from tvm import relax

x, w = (relax.Var(name, relax.TensorType(shape, 'float32')) for name, shape in (('x', (2, 1)), ('w', (1, 2))))
blocks = relax.BlockBuilder()
with blocks.function('main', [x, w]):
    with blocks.dataflow():
        y = blocks.emit_output(relax.op.add(relax.op.matmul(x, w), relax.const(5, 'float32')))
    blocks.emit_func_output(y)
target = tvm.target.Target({'kind': 'cuda', 'arch': 'sm_75', 'max_shared_memory_per_block': 49152})
module = relax.get_default_pipeline(target)(blocks.get())
[kernel] = [f for f in module.functions.values() if isinstance(f, tvm.tirx.PrimFunc)]
print(kernel.script())
serial = re.sub(r'T\.thread_binding\((.*?), thread="[\w.]+"\)', r'range(\1)', kernel.with_attr('global_symbol', 'main').script())
main = tvm.compile(tvm.script.from_source(serial), 'llvm')
x, w = np.float32([[1], [2]]), np.float32([[10, 20]])
main(tvm.runtime.tensor(x), tvm.runtime.tensor(w), got := tvm.runtime.tensor(np.zeros((2, 2), 'float32')))

sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
np.testing.assert_array_equal(got.numpy(), x @ w + 5)
