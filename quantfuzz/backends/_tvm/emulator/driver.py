"""Controls the emulated card. A bundle holds a copy, so it imports nothing of quantfuzz."""

import ctypes
from contextlib import suppress
from pathlib import Path
from typing import Any

DRIVER = "driver.so"
# TVM's CUDA runtime names these, and loads only where they exist. Ours are empty.
ABSENT_LIBRARIES = ("libcuda.so.1", "libcudart.so.13")
# Accesses to memory, and the like. A CPU does three times as many, so slowness is never a timeout.
_WORK_IN_A_SECOND = 10_000_000
_ENOUGH_WORK = 3 * _WORK_IN_A_SECOND


class KernelFault(RuntimeError):
    """CUDA forbids what a kernel did. The subclass's name is the finding's symptom."""


class Unsupported(Exception):
    """The kernels cannot be emulated."""


_FAULTS = {
    name: type(name, (KernelFault,), {"__module__": "builtins"})  # printed with no prefix
    for name in ("OutOfBounds", "Misaligned", "DataRace", "Divergence", "IllegalLaunch")
}


class Driver:
    def __init__(self, folder: Path, tvm_folder: Path, load_runtime: Any) -> None:
        """Take TVM's CUDA runtime over for good. Raises OSError if that fails."""
        self.library, self.work = ctypes.CDLL(str(folder / DRIVER)), 0
        self.fault = (ctypes.c_char * 512).in_dll(self.library, "emulator_fault")
        problem = load_runtime("cuda")
        for name in ABSENT_LIBRARIES if problem else ():
            with suppress(OSError):
                ctypes.CDLL(name)
                continue
            ctypes.CDLL(str(folder / name))
        if not self.library.emulator_take_over(bytes(tvm_folder / "lib/libtvm_runtime_cuda.so")):
            raise OSError(f"CUDA cannot be emulated, as {problem or 'its runtime is read-only'}")

    def switch_on(self, open_image: Any, seconds: float) -> None:
        """`open_image` turns what TVM takes for a binary into a handle of dlopen's."""
        self._opener = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(open_image)
        self.work = round(min(seconds, 1e9) * _WORK_IN_A_SECOND)
        self.library.emulator_switch(self._opener, ctypes.c_int64(self.work))

    def switch_off(self) -> None:
        self.work = 0
        self.library.emulator_switch(None, ctypes.c_int64(0))

    def raise_fault(self) -> None:
        """A fault counts even if TVM's own error is caught."""
        kind, _, what = self.fault.value.decode(errors="replace").partition(": ")
        if kind in _FAULTS:
            raise _FAULTS[kind](what) from None
        if kind:
            raise Unsupported(f"it cannot be emulated: {what}") from None

    def has_run_enough(self) -> bool:
        """dlight may give each element 256 threads. A case then gets only its first few inputs."""
        return self.work - ctypes.c_int64.in_dll(self.library, "work_left").value >= _ENOUGH_WORK
