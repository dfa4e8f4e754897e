import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from quantfuzz.backends._tvm import cuda_compilers


@pytest.fixture(scope="session")
def compiler():
    return cuda_compilers.installed() or pytest.skip("there is neither nvcc nor NVRTC")


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory, compiler):
    """The environment of a process that sees the two cards of stand_in.c."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    folder = tmp_path_factory.mktemp("stand-in")
    flags = ["-shared", "-fPIC", "-w", "-Wl,-soname,libcudart.so.13,--default-symver"]
    source = Path(__file__).with_name("stand_in.c")
    subprocess.run(["cc", *flags, source, "-o", folder / "libcudart.so.13"], check=True)
    (folder / "libcuda.so.1").symlink_to("libcudart.so.13")
    paths = filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(paths)}


@pytest.fixture(scope="session")
def run_py(tmp_path_factory):
    """Runs a bundle with no package but numpy, and no program on the path."""
    site = tmp_path_factory.mktemp("numpy")
    for folder in Path(sysconfig.get_path("platlib")).glob("numpy*"):
        (site / folder.name).symlink_to(folder)

    def run(bundle, *args, **environment):
        command = [sys.executable, "-S", bundle / "run.py", *args]
        environment = {"PYTHONPATH": str(site), "PATH": "", **environment}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return run
