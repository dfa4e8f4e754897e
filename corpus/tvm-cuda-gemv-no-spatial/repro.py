"""tvm-compiler: dlight's GEMV rule raises on a depthwise convolution with one output pixel.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import json, ctypes, re, tvm, torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
from tvm.relax.frontend.torch import from_exported_program
from functools import cache
from pathlib import Path
from itertools import takewhile, count
from tvm import relax
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv1d_t1_weight', torch.ones((2, 1, 3), dtype=torch.int8))
    def forward(self, t0):
        t1 = F.conv1d(t0, qd.dequantize_per_tensor(self.conv1d_t1_weight, 0.2, 0, -128, 127, torch.int8), None, padding=(2,), dilation=(2,), groups=2)
        return t1
example = (torch.tensor([[[0.4], [2.0]]]),)
model = Model().eval()
model.conv1d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[-0.8, -0.2, 0.8]], [[0.2, -0.2, 0.8]]]), 0.2, 0, -128, 127, torch.int8)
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
def attributes_of(name):
    try:
        given = json.loads(name)
    except ValueError:
        return {'tag' if '/' in name else 'kind': name}
    return given if isinstance(given, dict) else {}
def kind_of(name):
    given = attributes_of(name)
    word = str(given.get('kind', given.get('tag', name)))
    return 'cuda' if word.startswith('nvidia/') else word
_CUDART = 'nvidia/cu*/lib/libcudart.so.*'
def load_runtime(kind):
    import tvm
    library = Path(tvm.__file__).parent / 'lib' / f'libtvm_runtime_{kind}.so'
    if tvm.get_global_func(f'device_api.{kind}', True):
        return None
    if not library.exists():
        return f'this TVM has no {kind} runtime; install a build with USE_{kind.upper()}=ON'
    from_pip = (file for place in sys.path for file in Path(place).glob(_CUDART))
    try:
        for file in (*from_pip, library):
            ctypes.CDLL(str(file))
    except OSError as error:
        remedy = 'install that library, or add its folder to LD_LIBRARY_PATH'
        return f"TVM's {kind} runtime does not load ({error}); {remedy}"
    return None
def number_in(text):
    return int(re.sub('[^0-9]', '', text) or 0)
def own_device(device_type):
    present = list(takewhile(lambda d: d.exist, (tvm.device(device_type, i) for i in count())))
    names = (os.environ.get(key, '') for key in ('PYTEST_XDIST_WORKER', 'QUANTFUZZ_WORKER'))
    return present[sum(map(number_in, names)) % len(present)] if present else tvm.device(device_type, 0)
_DEFAULT_ARCH = 'sm_75'
def arch_of(device):
    return f'sm_{number_in(device.compute_version)}'
CPU = 'cpu'
def is_cpu(name):
    return kind_of(name) in (CPU, 'llvm')
_CUDA_LIMITS = {'max_threads_per_block': 1024, 'max_shared_memory_per_block': 48 << 10}
@cache
def locate(name):
    if kind_of(name) == 'cuda':
        load_runtime('cuda')
    if attributes_of(name).get('kind') == 'cuda':
        device = own_device('cuda')
        arch = arch_of(device) if device.exist else _DEFAULT_ARCH
        return (tvm.target.Target({'arch': arch, **_CUDA_LIMITS, **attributes_of(name)}), device)
    target = tvm.target.Target('llvm' if name == 'cpu' else name)
    is_gpu = not is_cpu(name) and 'gpu' in target.keys
    return (target, own_device(target.get_target_device_type()) if is_gpu else tvm.cpu())
program = torch.export.export(model, example)
kinds = [f'{de}quantize_per_{x}' for de in ('', 'de') for x in ('tensor', 'channel')]
module = from_exported_program(program, custom_convert_map={f'{kind}.default': convert_qdq for kind in kinds})
target, device = locate('cuda')
with target:
    relax.transform.LegalizeOps()(module)
with target:
    module = relax.get_default_pipeline(target)(module)
