"""What a finding says of the CPU and of its build."""

import re
import shlex
from pathlib import Path

import pytest
from builders import chain, node, noise

from quantfuzz import config, corpus
from quantfuzz.campaign import tasks
from quantfuzz.generators.case import Case
from quantfuzz.settings import Settings
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.traits import Features

FIXED = "__import__('quantfuzz.converters.gpu_pipelines', fromlist='_').simple_pipeline(target)"


def stored(name):
    return Case.load(corpus.BUNDLED / name / corpus.CASE_FILE)


@pytest.fixture
def find(in_worker):
    def reduce(case, settings):
        verdict, _ = in_worker(tasks.replay, settings, case)
        if not verdict.is_finding:
            pytest.skip(f"this TVM does not have the bug: {verdict}")
        return in_worker(tasks.triage, settings, Failure(case, verdict))[0]

    return reduce


@pytest.fixture
def unschedulable(find):
    case = chain(node("conv1d", weight=noise(4, 1, 3)[0], groups=4), samples=noise(1, 4, 8))
    return find(case, Settings(options={"build": "quick"}, target="cuda", compile_only=True))


def test_a_failure_to_schedule_never_explains_one_on_the_cpu(unschedulable):
    entry, failure = unschedulable.entry, unschedulable.failure
    [matcher] = entry.matchers
    assert (entry.component, entry.target, matcher.stage) == ("tvm-compiler", "cuda", "schedule")
    assert entry.notes == (
        "It was seen on cuda. The CPU does not agree: its verdict is compiled.",
        "It was seen under the quick build, and the stock build shows it too.",
    )
    assert matcher.expects(Features.of(failure.case, target="nvidia/nvidia-t4"))
    assert not matcher.expects(Features.of(failure.case))


@pytest.mark.slow
def test_its_reproducer_needs_no_gpu(unschedulable, cli):
    script, text = cli.folder / "repro.py", unschedulable.texts[corpus.REPRO_FILE]
    script.write_text(text)
    result = cli.python(script)
    assert (result.returncode, "gemv.py" in result.stderr) == (1, True)
    script.write_text(text.replace("relax.get_default_pipeline(target)", FIXED))
    assert cli.python(script).returncode == 0


def test_the_simple_schedule_takes_what_the_default_one_does_not(in_worker, compiler):
    settings = Settings("tvm-export", {"schedule": "simple"}, "cuda", compile_only=True)
    verdict, _ = in_worker(tasks.replay, settings, stored("tvm-cuda-grouped-reduction"))
    assert verdict.name == "compiled"


@pytest.mark.slow
def test_a_bug_that_the_cpu_shares_has_no_target(find):
    finding = find(stored("tvm-output-padding"), Settings("tvm-export", target="cuda"))
    entry = finding.entry
    assert (entry.component, entry.target) == ("tvm-frontend", "cpu")
    assert "It was seen on cuda. The CPU agrees: it fails alike." in entry.notes
    assert "cuda" not in str(entry.matchers) + finding.texts[corpus.REPRO_FILE]


def test_the_manuals_commands_are_valid():
    page = (Path(__file__).parents[2] / "docs" / "cuda.md").read_text()
    lines = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^quantfuzz .*", page)]
    modules = [config.parse(command, args).module for _, command, *args in lines]
    assert modules == ["run", "run", "bundle", "judge"]
