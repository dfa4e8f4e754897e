"""NVRTC and nvcc, with IEEE arithmetic.

TVM's own calls pass --use_fast_math, which for NVRTC cannot be undone. tanh is then good to
11 bits only, and that is no float32 error: right code would be reported as wrong.

Reproducers hold a copy of `nvrtc` or `nvcc`, so those import what they need themselves.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from quantfuzz.errors import SetupError

REMEDY = 'put nvcc on PATH, or pip install cuda-bindings "cuda-toolkit[nvrtc,cudart,cccl]==13.*"'

_PROBE = "#include <cuda/std/cstdint>\n#include <math_constants.h>\n__global__ void probe() {}\n"


def nvrtc(source: str, arch: str, portable: bool = False) -> bytes:
    from cuda.bindings import nvrtc as api
    from cuda.pathfinder import find_nvidia_header_directory as headers

    flags = [f"-arch={arch}", "-default-device", "-w", f"-I{headers('cudart')}"]
    flags.append(f"-I{headers('cccl')}")
    _, program = api.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, None, None)

    def read(part: str) -> bytes:
        data = bytearray(getattr(api, f"nvrtcGet{part}Size")(program)[1])
        getattr(api, f"nvrtcGet{part}")(program, data)
        return bytes(data)

    try:
        if api.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])[0]:
            raise RuntimeError(read("ProgramLog").decode(errors="replace").strip("\0"))
        return read("PTX" if portable else "CUBIN")
    finally:
        api.nvrtcDestroyProgram(program)


def nvcc(source: str, arch: str, portable: bool = False) -> bytes:
    import pathlib
    import subprocess
    import tempfile

    command = ["nvcc", "-fatbin" if portable else "-cubin", f"-arch={arch}", "-w", "kernels.cu"]
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "kernels.cu").write_text(source)
        result = subprocess.run([*command, "-o", "out"], cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(result.stderr + result.stdout)
        return pathlib.Path(folder, "out").read_bytes()


@dataclass(frozen=True)
class Compiler:
    name: str  # with its version
    function: Callable[[str, str, bool], bytes]

    def compile(self, source: str, arch: str, portable: bool) -> bytes:
        """A portable binary holds PTX, and so also runs on later cards."""
        try:
            return self.function(source, arch, portable)
        except RuntimeError as error:  # raised anew, so that a symptom is the same under both
            raise RuntimeError(f"{self.name} refuses TVM's CUDA source:\n{error}") from None


@cache
def installed() -> Compiler | None:
    """NVRTC, which is the faster, unless TVM's own variable asks for nvcc."""
    if os.environ.get("TVM_CUDA_COMPILE_MODE", "").lower() == "nvcc":
        return _find_nvcc()
    return _find_nvrtc() or _find_nvcc()


@cache
def working(arch: str) -> Compiler | None:
    """Raises SetupError for one that can compile nothing, as each case would be a finding."""
    compiler = installed()
    try:
        if compiler:
            compiler.function(_PROBE, arch, False)
    except (RuntimeError, OSError) as error:
        assert compiler is not None
        cause = " ".join(str(error).strip().splitlines()[:1])
        remedy = "mend it, or give the target another arch"
        raise SetupError(f"{compiler.name} cannot compile for {arch} ({cause}); {remedy}") from None
    return compiler


def _find_nvrtc() -> Compiler | None:
    try:
        from cuda.bindings import nvrtc as api
        from cuda.pathfinder import find_nvidia_header_directory as headers

        _, major, minor = api.nvrtcVersion()
        has_headers = headers("cudart") and headers("cccl")
    except (ImportError, RuntimeError):  # the bindings come without the library
        return None
    return Compiler(f"NVRTC {major}.{minor}", nvrtc) if has_headers else None


def _find_nvcc() -> Compiler | None:
    if not shutil.which("nvcc"):
        return None
    text = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    return Compiler(" ".join(["nvcc", *re.findall(r"release ([0-9.]+)", text)]), nvcc)
