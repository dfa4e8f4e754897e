import io
import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from quantfuzz.cli import main
from quantfuzz.triage import isolated
from quantfuzz.workers.pool import Pool

SUPPORT = Path(__file__).parent / "support"
BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

os.environ.setdefault("OMP_NUM_THREADS", "1")  # on shared cores, idle threads slow tests tenfold
# Converters in support/ import from benchmarks/, also in the processes that tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [os.environ.get("PYTHONPATH"), str(BENCHMARKS)])
)

settings.register_profile(
    "seeded",
    phases=[Phase.generate],  # shrinking would compile hundreds of models
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


class Cli:
    """Runs the real command in a folder of its own."""

    command = (sys.executable, "-m", "quantfuzz")

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *args, **environment):
        command, keywords = [*self.command, *map(str, args)], {"env": os.environ | environment}
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=600, **keywords
        )

    def here(self, *args):
        """In this process, whose workers then share one start-up."""
        stdout, stderr, path = io.StringIO(), io.StringIO(), sys.path[:]
        with chdir(self.folder), redirect_stdout(stdout), redirect_stderr(stderr):
            status = main([*map(str, args)])
        sys.path[:] = path
        return subprocess.CompletedProcess(args, status, stdout.getvalue(), stderr.getvalue())

    def run(self, *args, out="out", apart=False):
        result = (self if apart else self.here)(
            "run", "--jobs", 1, "--seed", 1, "--out", out, *args
        )
        assert (self.folder / out / "summary.json").exists(), result.stderr
        result.summary = json.loads((self.folder / out / "summary.json").read_text())
        # What PyTorch gets wrong depends on the CPU.
        result.findings = [f for f in result.summary["findings"] if "pytorch" not in f["component"]]
        return result

    def python(self, script):
        command = [sys.executable, str(script)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=600)

    @staticmethod
    def converter(reference):
        in_support = (SUPPORT / reference.partition(":")[0]).exists()
        return str((SUPPORT if in_support else BENCHMARKS) / reference)


@pytest.fixture(scope="session", autouse=True)
def fork_server(pool):
    """The first pool decides what all workers of this process have imported."""
    pool.submit(os.getpid)


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def pool():
    """One worker for all tests that run cases which may crash."""
    with Pool(1, isolated.modules_for("qrelax")) as shared:
        yield shared


@pytest.fixture
def in_worker(pool):
    return lambda function, *args: pool.submit(function, *args).result()
