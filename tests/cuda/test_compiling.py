"""What can be checked with no GPU."""

import pytest
import tvm
import tvm_ffi
from builders import chain, node, noise

import quantfuzz
from quantfuzz.backends._tvm import cuda_compilers, setup
from quantfuzz.core import targets

# Neither runs on a card of another architecture.
HAS_H100 = tvm.cuda().exist and tvm.cuda().compute_version == "9.0"
ABSENT = "nvidia/nvidia-b100" if HAS_H100 else "nvidia/nvidia-h100"
TANH = chain(node("tanh"), samples=noise(3))


@pytest.fixture
def path(monkeypatch, tmp_path):
    """A folder that is the only place to look for a CUDA compiler."""
    monkeypatch.setenv("TVM_CUDA_COMPILE_MODE", "nvcc")
    monkeypatch.setenv("PATH", str(tmp_path))
    caches = (cuda_compilers.installed, setup.absence)
    for function in caches:
        function.cache_clear()
    yield tmp_path
    for function in caches:
        function.cache_clear()


@pytest.mark.parametrize("converter", ["qrelax", "tvm-export", "tvm-onnx"])
def test_the_verdict_names_the_compiler(converter, compiler):
    flow = "native" if converter == "tvm-onnx" else "decomposed"
    case = chain(node("relu"), samples=noise(3), flow=flow)
    case = case.replace(graph=case.graph.replace(returns_codes=False))
    verdict = quantfuzz.check(case, converter, target=ABSENT)
    assert verdict.name == "compiled"
    assert verdict.explanation.startswith(f"{compiler[0]} compiled TVM's CUDA source for sm_")


def test_what_could_not_run_does_not_conform(path):
    with pytest.raises(AssertionError, match="not run"):
        quantfuzz.assert_conforms(TANH, target="cuda")


def test_without_a_compiler_the_verdict_says_so(path):
    verdict = quantfuzz.check(TANH, target="cuda")
    assert verdict.name == "compiled"
    assert "neither nvcc nor NVRTC" in verdict.explanation


def test_a_broken_compiler_is_no_finding(path):
    (path / "nvcc").write_text("#!/bin/sh\necho unsupported gcc >&2; exit 1\n")
    (path / "nvcc").chmod(0o755)
    with pytest.raises(ValueError, match=r"nvcc cannot compile for sm_\d+ \(unsupported gcc\)"):
        quantfuzz.check(TANH, target="cuda")


def test_source_that_is_refused_has_its_own_stage(compiler):
    hook = "tvm_callback_cuda_postproc"
    tvm.register_global_func(hook, lambda source, target: f"{source}\nno_such_type x;\n")
    try:
        verdict = quantfuzz.check(TANH, target="cuda")
    finally:
        tvm_ffi.remove_global_func(hook)
    assert (verdict.name, verdict.stage) == ("crash", "cuda-compile")
    assert "no_such_type" in verdict.explanation


def test_other_gpus_go_through_their_pipeline():
    verdict = quantfuzz.check(TANH, target="webgpu")
    assert (verdict.name, "no webgpu device" in verdict.explanation) == ("compiled", True)


@pytest.mark.parametrize(
    "name", ["gpu", "cuda -arch=sm_80", '{"kind": "cuda", "arch": 5}', "[]", "c"]
)
def test_bad_targets_are_refused(name):
    with pytest.raises(ValueError, match="use cpu"):
        quantfuzz.check(TANH, target=name)


@pytest.mark.parametrize("name", ["cuda", "nvidia/nvidia-t4", '{"kind": "cuda", "arch": "sm_90"}'])
def test_every_spelling_of_cuda_is_one_kind(name):
    assert targets.kind_of(name) == "cuda"
