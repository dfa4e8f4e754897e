"""Runs compiled libraries with TVM's runtime alone. A bundle holds a copy, for its run.py.

An OSError from here says that the machine is at fault, and not the case.
"""

import ctypes
import platform
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

LIBRARY, KERNELS = "model.so", "kernels.bin"
CUDA_CALLBACK = "tvm_callback_cuda_compile"  # by which TVM asks for a binary of its CUDA source

_CUDART = "nvidia/cu*/lib/libcudart.so.*"  # where pip puts it, and the loader does not look


def load_runtime(kind: str) -> str | None:
    """Says why not. TVM hides that, and does not even try when its compiler is absent."""
    import tvm

    library = Path(tvm.__file__).parent / "lib" / f"libtvm_runtime_{kind}.so"
    if tvm.get_global_func(f"device_api.{kind}", True):
        return None
    if not library.exists():
        return f"this TVM has no {kind} runtime; install a build with USE_{kind.upper()}=ON"
    from_pip = (file for place in sys.path for file in Path(place).glob(_CUDART))
    try:
        for file in (*from_pip, library):
            ctypes.CDLL(str(file))
    except OSError as error:
        remedy = "install that library, or add its folder to LD_LIBRARY_PATH"
        return f"TVM's {kind} runtime does not load ({error}); {remedy}"
    return None


def flat(value: Any) -> list[Any]:
    return [value.numpy()] if hasattr(value, "numpy") else [y for x in value for y in flat(x)]


def prepare(host: Mapping[str, Any]) -> None:
    """Import the runtime, before any fork."""
    # TVM would import torch and ask it for a GPU. That starts CUDA, which no fork survives.
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import tvm
    except (ImportError, OSError, RuntimeError) as error:
        raise OSError(f"{error}; install apache-tvm=={host['tvm']}") from None
    built, here = (host["tvm"], host["machine"]), (tvm.__version__, platform.machine())
    if built != here:
        raise OSError("it is for TVM {} on {}, and this is {} on {}".format(*built, *here))


def open_device(host: Mapping[str, Any], index: int) -> tuple[Any, str]:
    """The device, and its name."""
    import tvm

    if problem := load_runtime(kind := host["device"]):
        raise OSError(problem)
    if not (device := tvm.device(kind, index)).exist:
        raise OSError(f"TVM finds no {kind} device {index}; check the driver and --device")
    return device, platform.machine() if kind == "cpu" else f"{device.device_name}"


def load(folder: Path, device: Any) -> Callable[..., list[Any]]:
    import tvm
    from tvm.runtime.vm import VirtualMachine

    kernels = folder / KERNELS
    tvm.register_global_func(CUDA_CALLBACK, lambda _: kernels.read_bytes(), override=True)
    try:
        main = VirtualMachine(tvm.runtime.load_module(str(folder / LIBRARY)), device)["main"]
    except Exception as error:
        raise OSError(f"it does not load: {error}") from None

    def run(*arrays: Any) -> list[Any]:
        try:
            tensors = [tvm.runtime.tensor(array, device) for array in arrays]
            result = main(*tensors)
            device.sync()  # only now does a kernel's error show
        except Exception as error:
            if "cuModuleLoadData" in str(error):
                raise OSError(f"{error}; bundle for this card, or update the driver") from None
            raise
        return flat(result)

    return run
