"""A run that is cut short loses nothing."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from quantfuzz import Case
from quantfuzz.campaign.state import State
from quantfuzz.findings import folder
from quantfuzz.findings.corpus import Entry
from quantfuzz.generators import jsonfile

SAMPLE = Path(__file__).parents[1] / "samples" / "format-1" / "resumable"


def assert_whole(out):
    for file in out.rglob("[!.]*.json"):
        json.loads(file.read_text())
    if (out / "state.json").exists():
        for index in State.load(out).pending:
            Case.load(out / "pending" / f"{index}.json")
    if (out / "summary.json").exists():
        for finding in json.loads((out / "summary.json").read_text())["findings"]:
            Case.load(out / finding["path"] / "case.json")
            Entry.load(out / finding["path"] / "finding.json")
            compile((out / finding["path"] / "repro.py").read_text(), "repro.py", "exec")


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_result(runs, tmp_path_factory, capsys):
    flags, out = (*runs.faulty, *runs.small, "--cases", 56), runs.folder / "out"
    scratch = tmp_path_factory.mktemp("t")
    environment = {**os.environ, "TMPDIR": str(scratch)}

    process = runs.start(*flags, "--jobs", 2, env=environment)
    runs.wait_for(lambda: any(out.glob("pending/*.json")) and runs.summary()["cases"], of=process)
    process.send_signal(signal.SIGSTOP)  # or it might finish its reduction
    assert runs.here(*flags) == 2
    process.terminate()
    assert "another run" in capsys.readouterr().err
    assert "--resume carries on" in runs.stop(process, signal.SIGCONT)
    assert process.returncode == 1
    assert_whole(out)
    stopped = runs.summary()
    assert stopped["interrupted"]
    assert "before it was reduced" in stopped["findings"][0]["notes"][0]

    process = runs.start("--resume", "--jobs", 2, env=environment)
    runs.wait_for(lambda: runs.summary()["cases"] > stopped["cases"], of=process)
    runs.stop(process, signal.SIGKILL)
    assert_whole(out)
    assert not any(scratch.glob("quantfuzz-*/*"))

    assert runs.here("--resume", "--seed", 6) == 2
    assert "has --seed 5" in capsys.readouterr().err
    assert runs.here(*flags, "--resume", "--jobs", 1) == 1
    assert runs.here(*flags, "--jobs", 1, out="whole") == 1
    assert runs.outcome() == runs.outcome("whole")
    listed = {out / finding["path"] for finding in runs.summary()["findings"]}
    assert listed >= {out / finding["path"] for finding in stopped["findings"][:1]}
    assert all((out / finding["path"]).is_dir() for finding in stopped["findings"])
    assert not any("stopped" in note for f in runs.summary()["findings"] for note in f["notes"])
    assert not (out / "pending").exists()


@pytest.mark.slow
def test_killing_a_run_at_20_random_moments(runs):
    flags, rng = (*runs.faulty, *runs.small, "--cases", 1200, "--jobs", 2), random.Random(0)
    counts = [0]
    for _ in range(20):
        process = runs.start(*flags, "--resume")
        if rng.random() < 0.8:  # the rest are killed while they start
            process.stdout.readline()
        time.sleep(rng.uniform(0, 5))
        assert process.poll() is None
        runs.stop(process, rng.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
        assert_whole(runs.folder / "out")
        counts.append(runs.summary()["cases"])
    assert counts == sorted(counts)
    assert counts[-1] > 0
    cases = max(State.load(runs.folder / "out").schedule.cases + 8, 64)
    flags = (*runs.faulty, *runs.small, "--cases", cases, "--jobs", 2)
    assert runs.here(*flags, "--resume") == runs.here(*flags, out="whole") == 1
    assert runs.outcome() == runs.outcome("whole")


@pytest.mark.slow
def test_a_full_disk(runs):
    private = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mkdir -p disk && mount -t tmpfs -o size=1m none disk"
    usable = shutil.which("unshare") and subprocess.run([*private, mount], cwd=runs.folder)
    if not usable or usable.returncode:
        pytest.skip("a small disk cannot be mounted here")
    script = f"""{mount}
    "$@" & until grep -qs '"cases": [1-9]' disk/out/summary.json; do sleep 0.1; done
    while kill -0 $! 2>/dev/null; do cat /dev/zero >>disk/filler 2>/dev/null; sleep 0.1; done
    wait $!; status=$?; cp -r disk/out out; exit $status"""
    flags = [*runs.small, "--jobs", "1", "--out", "disk/out", "--time", "10m"]
    command = [*private, script, "sh", *runs.cli.command, "run", *flags]
    result = subprocess.run(command, cwd=runs.folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 2, result.stderr
    assert "No space left" in result.stderr
    assert "Traceback" not in result.stderr
    assert_whole(runs.folder / "out")
    assert not list(runs.folder.glob("out/**/*.partial"))
    cases = State.load(runs.folder / "out").schedule.cases + 3
    assert runs.here("--resume", "--cases", cases, "--jobs", 1) == 0
    assert runs.summary()["cases"] == cases


def test_a_killed_worker_costs_no_case(runs):
    """The converter kills the process that its sandbox was forked from, once."""
    (runs.folder / "killer.py").write_text(
        "import os, controls\n"
        "def convert(job):\n"
        "    if not os.path.exists(job.options['mark']):\n"
        "        open(job.options['mark'], 'w').close()\n"
        "        os.kill(os.getppid(), 9)\n"
        "    return controls.float_sums(job)\n"
    )
    converter, mark = f"{runs.folder / 'killer.py'}:convert", runs.folder / "mark"
    flags = ("--converter", converter, "--option", f"mark={mark}", "--cases", 8, "--jobs", 1)
    before = set(psutil.Process().children(recursive=True))
    assert runs.here(*runs.small, *flags) == 0
    assert mark.exists()
    assert (runs.summary()["cases"], runs.summary()["harness_errors"]) == (8, 0)
    left = set(psutil.Process().children(recursive=True)) - before
    assert all(process.ppid() == os.getpid() for process in left)  # only the fork server


def test_a_released_state_resumes(runs):
    shutil.copytree(SAMPLE, runs.folder / "out")
    assert runs.summary()["cases"] == 2
    assert runs.here("--resume", "--cases", 5, "--jobs", 1) == 0
    assert (runs.summary()["cases"], runs.summary()["seed"]) == (5, 5)


def test_a_folder_without_a_state_is_not_overwritten(runs, capsys):
    shutil.copytree(SAMPLE.parent / "run", runs.folder / "out")
    assert runs.here("--resume") == 2
    assert "cannot be resumed" in capsys.readouterr().err


def test_half_written_files_are_cleared(tmp_path):
    (partial := tmp_path / ".summary.json.1.partial").touch()
    with folder.claimed(tmp_path):
        assert not partial.exists()


def test_a_file_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    file, synced = tmp_path / "summary.json", []
    monkeypatch.setattr(
        os, "fsync", lambda at: synced.append((os.fstat(at).st_size, file.exists()))
    )
    jsonfile.write_text(file, "whole")
    assert (synced, file.read_text()) == ([(5, False)], "whole")
