"""tvm-frontend: add_scalar (unreduced): wrong values.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import tvm, torch, torch.nn as nn, torch.ao.quantization.fx._decomposed
from tvm.relax.frontend.torch import from_exported_program
from contextlib import contextmanager
from tvm import relax
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.0124639, -1, -128, 127, torch.int8)
        t1 = torch.add(qd.dequantize_per_tensor(t0, 0.0124639, -1, -128, 127, torch.int8), 1.03, alpha=1.54)
        t1 = qd.quantize_per_tensor(t1, 0.0249536, 0, -128, 127, torch.int8)
        return qd.dequantize_per_tensor(t1, 0.0249536, 0, -128, 127, torch.int8)
example = (torch.tensor([-0.29361743, -0.30082256, -1.2772156, -0.4701631, 0.20110837, -0.76289856, 1.5884926, -1.5725893, 1.1814609, -0.8805596, -0.17902763, -1.2204618, -0.45336375, -0.4013763, -0.3289592, 1.4107671, -1.3004119, -0.24631086, 1.1649019, 1.5115161, 0.80994487, 0.51376915, 0.56107086, 0.42856655, 0.3382262, -1.4885988, -1.2913469, -0.41016653, 0.59256846, 0.68151116, 0.5329219, 1.3355744, 1.0349225, 0.91886264, -0.57751954, -1.1548699, 0.7442906, 0.9589575, -1.4020995, 0.5274324, 0.52554584, -1.5885789, 1.4297587, -1.0978613, -1.2816064, -0.5699053, 0.24186003, 1.3147299, -0.9271841, 1.3394436, -0.74411553, -0.9579802, -0.7289081, -1.2302573, -0.2285595, -0.06066472, 0.22139731, 1.4241111, 0.82846904, 0.39254054, 0.5630063, 1.1026269, 0.14843602, 1.0357672]),)
torch.backends.quantized.engine = 'fbgemm'
model = Model().eval()
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def convert_qdq(node, importer):
    from tvm import relax
    x, scale, zero_point, *axis, low, high, dtype = importer.retrieve_args(node)
    cast, dtype = (relax.op.astype if axis else relax.const, str(dtype).removeprefix('torch.'))
    grid = (cast(scale, 'float32'), cast(zero_point, 'int32'), *axis)
    if 'dequantize' in str(node.target):
        return importer.block_builder.emit(relax.op.dequantize(x, *grid))
    codes = relax.op.maximum(relax.op.quantize(x, *grid, out_dtype=dtype), relax.const(low, dtype))
    return importer.block_builder.emit(relax.op.minimum(codes, relax.const(high, dtype)))
@contextmanager
def folding_with(llvm):
    stock, target = (tvm.get_global_func('tirx.build'), {'kind': 'llvm', **llvm})
    tvm.register_global_func('tirx.build', lambda kernel, _: stock(kernel, target), override=True)
    try:
        yield
    finally:
        tvm.register_global_func('tirx.build', stock, override=True)
def flat(value):
    return [value.numpy()] if hasattr(value, 'numpy') else [y for x in value for y in flat(x)]
program = torch.export.export(model, example)
kinds = [f'{de}quantize_per_{x}' for de in ('', 'de') for x in ('tensor', 'channel')]
module = from_exported_program(program, custom_convert_map={f'{kind}.default': convert_qdq for kind in kinds})
device = tvm.cpu()
target = tvm.target.Target('llvm')
target = tvm.target.Target({**target.export(), **{'opt-level': 0, 'cl-opt': ['-fast-isel:bool=1', '-optimize-regalloc:bool=0', '-enable-misched:bool=0', '-disable-lsr:bool=1', '-disable-cgp:bool=1', '-disable-machine-licm:bool=1', '-disable-machine-cse:bool=1', '-disable-machine-sink:bool=1']}})
with tvm.transform.PassContext(config={'tirx.disable_assert': True}), folding_with({'opt-level': 0, 'cl-opt': ['-fast-isel:bool=1', '-optimize-regalloc:bool=0', '-enable-misched:bool=0', '-disable-lsr:bool=1', '-disable-cgp:bool=1', '-disable-machine-licm:bool=1', '-disable-machine-cse:bool=1', '-disable-machine-sink:bool=1']}):
    executable = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
main = relax.VirtualMachine(executable, device)['main']
def run(*xs):
    return flat(main(*[tvm.runtime.tensor(x, device) for x in xs]))
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=3.18e-06)
