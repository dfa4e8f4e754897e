import json
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from quantfuzz import cli as command_line

# PyTorch's bugs in this corner are few, so little time goes into reducing them.
SMALL = ("--ops", "avg_pool2d,relu,add", "--flows", "native", "--roundtrips", "none")


class Runs:
    """Runs of a small campaign. One in this process saves the imports."""

    def __init__(self, cli):
        self.cli, self.folder = cli, cli.folder
        self.faulty = ("--converter", cli.converter("faults.py:floors_average_pool"))
        self.small = (*SMALL, "--engine", "fbgemm", "--max-nodes", "3", "--seed", "5")
        self.started = []

    def here(self, *args, out="out"):
        return command_line.main(["run", "--out", str(self.folder / out), *map(str, args)])

    def start(self, *args, out="out", **keywords):
        command = [*self.cli.command, "run", "--out", out, *map(str, args)]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.started.append(subprocess.Popen(command, cwd=self.folder, **output, **keywords))
        return self.started[-1]

    def summary(self, out="out"):
        with suppress(FileNotFoundError):
            return json.loads((self.folder / out / "summary.json").read_text())
        return {"cases": 0}

    def outcome(self, out="out"):
        """What a seed determines."""
        summary = self.summary(out)
        hits = sum(finding["hits"] for finding in summary["findings"])
        return {key: summary[key] for key in ("cases", "verdicts", "ops", "coverage")}, hits

    @staticmethod
    def wait_for(condition, seconds=240, of=None):
        deadline = time.monotonic() + seconds
        while not condition():
            assert of is None or of.poll() is None, of.communicate()[0]
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(0.05)

    def stop(self, process, signal):
        """Returns once every process that it had started has ended by itself."""
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal)
        output = process.communicate(timeout=120)[0]

        def lives(member):
            with suppress(psutil.NoSuchProcess):
                return member.is_running() and member.status() != psutil.STATUS_ZOMBIE

        self.wait_for(lambda: not any(map(lives, family)), 30)
        return output


@pytest.fixture
def runs(cli):
    runs = Runs(cli)
    yield runs
    for process in runs.started:
        process.kill()
        process.communicate()
