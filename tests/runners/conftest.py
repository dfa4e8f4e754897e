import getpass
import shlex
import shutil
import socket
import subprocess
import sysconfig
import time
import venv
from pathlib import Path

import pytest

TOY = Path(__file__).parents[1] / "support" / "toy_backend"


def environment_with(folder, *patterns):
    """The Python of a new virtual environment that has only these packages of ours."""
    venv.create(folder)
    [site] = folder.glob("lib/*/site-packages")
    for pattern in patterns:
        for item in Path(sysconfig.get_path("platlib")).glob(pattern):
            (site / item.name).symlink_to(item)
    return str(folder / "bin" / "python")


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """It has numpy alone, and a space in its path."""
    return shlex.quote(environment_with(tmp_path_factory.mktemp("bare one"), "numpy*"))


@pytest.fixture(scope="session")
def with_onnxruntime(tmp_path_factory):
    pytest.importorskip("onnxruntime")
    packages = ("numpy*", "onnxruntime*", "onnx", "onnx-*", "google", "ml_dtypes*", "typing_ext*")
    return environment_with(tmp_path_factory.mktemp("onnxruntime"), *packages)


@pytest.fixture
def toy(cli):
    """The flags for a small run of the toy backend, which is copied out of the repository."""
    shutil.copytree(TOY, cli.folder, dirs_exist_ok=True)
    flags = "--converter toy_converter.py:convert --max-nodes 2 --roundtrips none"
    return flags.split()


@pytest.fixture(scope="session")
def ssh(tmp_path_factory):
    """The start of a command that logs in to a server of our own, on loopback."""
    if not (server := shutil.which("sshd", path="/usr/sbin:/usr/bin")):
        pytest.skip("there is no sshd")
    home = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = ["ListenAddress=127.0.0.1", f"AuthorizedKeysFile={home}/user.pub", "PidFile=none"]
    command = [server, "-D", "-f", "/dev/null", "-p", str(port), "-h", home / "host"]
    options = "-oBatchMode=yes -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
    client = f"ssh -F /dev/null -i {home}/user -p {port} {options} {getpass.getuser()}@127.0.0.1"
    with subprocess.Popen(
        [*command, *(f"-o{x}" for x in (*settings, "StrictModes=no"))]
    ) as process:
        try:
            while subprocess.run([*client.split(), "true"], capture_output=True).returncode:
                assert process.poll() is None, "sshd did not start"
                time.sleep(0.1)
            yield client
        finally:
            process.terminate()
