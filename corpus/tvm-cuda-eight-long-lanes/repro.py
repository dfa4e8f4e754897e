"""tvm-compiler: CUDA code for a vector of eight int64 indices does not compile.
Seen on torch 2.13.0+cpu, apache-tvm 0.27.0.post1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys, tempfile
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import torch
import torch.nn.functional as F
from torch import nn
import qrelax
import tvm
from tvm import relax
from typing import Any
from tvm.s_tir.schedule.trace import Trace
def with_traces(module: Any, traces: dict[str, Any]) -> Any:
    module = module.clone()
    for name, kernel in module.functions_items():
        if name.name_hint in traces:
            schedule = tvm.s_tir.Schedule(kernel)
            Trace.apply_json_to_schedule(traces[name.name_hint], schedule)
            module[name] = schedule.mod["main"].with_attr("tirx.is_scheduled", True)
    return module
import inspect
import sys
def module_of(item: Any, _: object = None) -> Any:
    """With Python's own search, dlight takes over a minute to import its tensor-core rules."""
    return item if inspect.ismodule(item) else sys.modules.get(getattr(item, "__module__", ""))
from unittest.mock import patch
import tvm.s_tir.dlight as dlight
def own_pipeline(target: Any, skipped: list[str], is_simple: bool) -> Any:
    """TVM's GPU pipeline. The simple one has only its last rule: one thread for each element."""
    from tvm.relax.backend.gpu_generic import pipeline
    simple = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())
    passes = [
        *pipeline.library_dispatch_passes(target),
        *pipeline.legalize_passes(target),
        *pipeline.dataflow_lower_passes(target),
        *pipeline.finalize_passes(target),
    ]
    passes = [simple if is_simple and p.info.name == simple.info.name else p for p in passes]
    return tvm.transform.Sequential([p for p in passes if p.info.name not in skipped])
def cuda_source(module: Any) -> str:
    own = module.inspect_source("cuda") if module.kind == "cuda" else ""
    return str(own) + "".join(map(cuda_source, module.imports))
from pathlib import Path
import subprocess
import tempfile
def nvcc(source: str, arch: str, portable: bool, fast_math: bool) -> bytes:
    command = ["nvcc", "-fatbin" if portable else "-cubin", f"-arch={arch}", "-w", "kernels.cu"]
    command += ["--use_fast_math"] * fast_math
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.cu").write_text(source)
        result = subprocess.run([*command, "-o", "out"], cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"nvcc refuses TVM's CUDA source:\n{result.stderr}{result.stdout}")
        return Path(folder, "out").read_bytes()
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1d_t11_weight = nn.Parameter(torch.ones((4, 2, 1)))
    def forward(self, t8):
        t11 = F.conv1d(t8, self.conv1d_t11_weight, None, groups=2)
        return t11
inputs = [(torch.tensor([[[8.0, 5.0, 2.0, 1.0, 2.0, 1.0], [8.0, 8.0, 8.0, 11.0, 7.0, 1.0], [12.0, 7.0, 2.0, 10.0, 18.0, 5.0], [5.0, 16.0, 1.0, 12.0, 4.0, 22.0]], [[3.0, 12.0, 33.0, 1.0, 21.0, 12.0], [7.0, 14.0, 4.0, 3.0, 20.0, 14.0], [3.0, 25.0, 19.0, 32.0, 16.0, 4.0], [7.0, 4.0, 10.0, 7.0, 8.0, 15.0]]]),)]
torch.backends.quantized.engine = 'x86'
model = Model().eval()
model.conv1d_t11_weight.data = torch.tensor([[[0.232], [-0.024]], [[0.168], [0.144]], [[0.136], [-0.112]], [[-0.008], [0.136]]])
model.requires_grad_(False)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
example = inputs[0]
module = qrelax.from_pytorch(model, example)
target = tvm.target.Target({'arch': 'sm_75', 'max_threads_per_block': 1024, 'max_shared_memory_per_block': 49152, 'kind': 'cuda'})
with target:
    module = tvm.transform.Sequential([relax.transform.LegalizeOps()])(module)
traces = {'conv1d': [[['GetSBlock', [], ['pad_temp', 'main'], ['b0']], ['GetSBlock', [], ['group_conv1d_ncw', 'main'], ['b1']], ['GetSBlock', [], ['root', 'main'], ['b2']], ['Annotate', ['b1', '"SSSRRSRS"'], ['meta_schedule.tiling_structure'], []], ['GetLoops', ['b1'], [], ['l3', 'l4', 'l5', 'l6', 'l7']], ['SamplePerfectTile', ['l3'], [5, 64], ['v8', 'v9', 'v10', 'v11', 'v12']], ['Split', ['l3', 'v8', 'v9', 'v10', 'v11', 'v12'], [True, False], ['l13', 'l14', 'l15', 'l16', 'l17']], ['SamplePerfectTile', ['l4'], [5, 64], ['v18', 'v19', 'v20', 'v21', 'v22']], ['Split', ['l4', 'v18', 'v19', 'v20', 'v21', 'v22'], [True, False], ['l23', 'l24', 'l25', 'l26', 'l27']], ['SamplePerfectTile', ['l5'], [5, 64], ['v28', 'v29', 'v30', 'v31', 'v32']], ['Split', ['l5', 'v28', 'v29', 'v30', 'v31', 'v32'], [True, False], ['l33', 'l34', 'l35', 'l36', 'l37']], ['SamplePerfectTile', ['l6'], [3, 64], ['v38', 'v39', 'v40']], ['Split', ['l6', 'v38', 'v39', 'v40'], [True, False], ['l41', 'l42', 'l43']], ['SamplePerfectTile', ['l7'], [3, 64], ['v44', 'v45', 'v46']], ['Split', ['l7', 'v44', 'v45', 'v46'], [True, False], ['l47', 'l48', 'l49']], ['Reorder', ['l13', 'l23', 'l33', 'l14', 'l24', 'l34', 'l15', 'l25', 'l35', 'l41', 'l47', 'l42', 'l48', 'l16', 'l26', 'l36', 'l43', 'l49', 'l17', 'l27', 'l37'], [], []], ['Fuse', ['l13', 'l23', 'l33'], [1], ['l50']], ['Bind', ['l50'], ['blockIdx.x'], []], ['Fuse', ['l14', 'l24', 'l34'], [1], ['l51']], ['Bind', ['l51'], ['vthread.x'], []], ['Fuse', ['l15', 'l25', 'l35'], [1], ['l52']], ['Bind', ['l52'], ['threadIdx.x'], []], ['Annotate', ['b1', 1], ['meta_schedule.thread_extent_low_inclusive'], []], ['Annotate', ['b1', 1024], ['meta_schedule.thread_extent_high_inclusive'], []], ['CacheWrite', ['b1', []], [0, 'local'], ['b53']], ['ReverseComputeAt', ['b53', 'l52'], [1, -1], []], ['CacheRead', ['b1', ['b1']], [0, 'shared'], ['b54']], ['ComputeAt', ['b54', 'l47'], [1, -1], []], ['GetLoops', ['b54'], [], ['l55', 'l56', 'l57', 'l58', 'l59', 'l60', 'l61', 'l62']], ['Fuse', ['l60', 'l61', 'l62'], [1], ['l63']], ['SampleCategorical', [], [[1, 2, 3, 4, 8, 16], [0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666]], ['v64']], ['Annotate', ['b54', 'v64'], ['meta_schedule.cooperative_fetch'], []], ['CacheRead', ['b1', ['b1']], [1, 'shared'], ['b65']], ['ComputeAt', ['b65', 'l47'], [1, -1], []], ['GetLoops', ['b65'], [], ['l66', 'l67', 'l68', 'l69', 'l70', 'l71', 'l72', 'l73']], ['Fuse', ['l71', 'l72', 'l73'], [1], ['l74']], ['SampleCategorical', [], [[1, 2, 3, 4, 8, 16], [0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666, 0.16666666666666666]], ['v75']], ['Annotate', ['b65', 'v75'], ['meta_schedule.cooperative_fetch'], []], ['ComputeInline', ['b0'], [], []], ['SampleCategorical', [], [[0, 16, 32, 64, 128, 256, 512, 1024], [0.125, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125, 0.125]], ['v76']], ['Annotate', ['b2', 'v76'], ['meta_schedule.unroll_explicit'], []], ['EnterPostproc', [], [], []], ['Unannotate', ['b54'], ['meta_schedule.cooperative_fetch'], []], ['GetLoops', ['b54'], [], ['l77', 'l78', 'l79', 'l80', 'l81', 'l82']], ['Split', ['l82', 'None', 3, 8], [True, False], ['l83', 'l84', 'l85']], ['Vectorize', ['l85'], [], []], ['Bind', ['l84'], ['threadIdx.x'], []], ['Unannotate', ['b65'], ['meta_schedule.cooperative_fetch'], []], ['GetLoops', ['b65'], [], ['l86', 'l87', 'l88', 'l89', 'l90', 'l91']], ['Split', ['l91', 'None', 3, 2], [True, False], ['l92', 'l93', 'l94']], ['Vectorize', ['l94'], [], []], ['Bind', ['l93'], ['threadIdx.x'], []], ['GetSBlock', [], ['root', 'main'], ['b95']], ['Unannotate', ['b95'], ['meta_schedule.unroll_explicit'], []], ['GetChildBlocks', ['b95'], [], ['b96', 'b97', 'b98', 'b99']], ['GetLoops', ['b96'], [], ['l100', 'l101', 'l102', 'l103', 'l104', 'l105', 'l106', 'l107']], ['GetLoops', ['b97'], [], ['l108', 'l109', 'l110', 'l111', 'l112', 'l113', 'l114', 'l115']], ['GetLoops', ['b98'], [], ['l116', 'l117', 'l118', 'l119', 'l120', 'l121', 'l122', 'l123', 'l124', 'l125', 'l126', 'l127', 'l128', 'l129', 'l130']], ['Annotate', ['l116', 1024], ['pragma_auto_unroll_max_step'], []], ['Annotate', ['l116', 1], ['pragma_unroll_explicit'], []], ['GetLoops', ['b99'], [], ['l131', 'l132', 'l133', 'l134', 'l135', 'l136']], ['GetSBlock', [], ['group_conv1d_ncw', 'main'], ['b137']], ['GetLoops', ['b137'], [], ['l138', 'l139', 'l140', 'l141', 'l142', 'l143', 'l144', 'l145', 'l146', 'l147', 'l148', 'l149', 'l150', 'l151', 'l152']], ['DecomposeReduction', ['b137', 'l141'], [], ['b153']]], [[5, [1, 1, 1, 2, 1]], [7, [2, 1, 1, 1, 2]], [9, [1, 1, 3, 1, 2]], [11, [1, 1, 2]], [13, [1, 1, 1]], [30, 4], [36, 1], [39, 7]]]}
module = with_traces(module, traces)
with target:
    relax.transform.LegalizeOps()(module)
with target, patch('inspect.getmodule', module_of):
    module = own_pipeline(target, ['FoldConstant', 'FuseOps'], False)(module)
converted = tvm.compile(module, target, relax_pipeline=None)
kernels = nvcc(cuda_source(converted.mod), *('sm_75', True, False))
