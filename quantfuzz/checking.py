"""One check, in this process: build the model, run PyTorch, convert, run, judge."""

import tempfile
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from quantfuzz import explain
from quantfuzz.generators.build import Build, building
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.job import InputSpec, Job
from quantfuzz.judging import verdict_of, violated
from quantfuzz.loading import Converter
from quantfuzz.oracle.judge import Oracle, Outputs
from quantfuzz.oracle.recorder import Recording, codes, copied, flat_tensors, run_plainly
from quantfuzz.oracle.tape import record_alike
from quantfuzz.oracle.tolerance import Tolerance
from quantfuzz.protocol import NoSuchForm, OnlyCompiled, Unsupported
from quantfuzz.settings import Settings
from quantfuzz.stages import Owner, Stages
from quantfuzz.verdict import Verdict

Inputs = Sequence[tuple[Any, ...]]


class _Settled(Exception):
    """Ends a check early."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


@dataclass
class Check:
    """Without a converter, it checks PyTorch alone."""

    converter: Converter | None
    settings: Settings
    stages: Stages = field(default_factory=Stages)
    _case: Case | None = None
    _oracle: Oracle | None = None

    def of_case(self, case: Case) -> Verdict:
        """Raises InvalidGraphError if the case describes no quantized model."""
        self._case = case
        return self.guarded(lambda workdir: self._build_and_judge(case, workdir))

    @property
    def oracle(self) -> Oracle:
        assert self._oracle is not None
        return self._oracle

    def guarded(self, work: Callable[[Path], Verdict]) -> Verdict:
        """Do the work in a new folder. An exception becomes a verdict on whoever raised it."""
        try:
            with tempfile.TemporaryDirectory() as workdir, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # PyTorch has deprecated most of what runs here
                verdict = work(Path(workdir))
        except _Settled as settled:
            verdict = settled.verdict
        except (InvalidGraphError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a converter may even call sys.exit()
            verdict = self._verdict_on(error)
        verdict = replace(verdict, target=self.settings.target)
        if not (verdict.is_finding and self._oracle):
            return verdict
        try:
            right = self._oracle.judge(self._oracle.expected, Tolerance())
        except Exception as error:
            return self._verdict_on(error)
        return replace(verdict, provable=not right.doubts())

    def _verdict_on(self, error: BaseException) -> Verdict:
        stage = self.stages.where(error)
        if isinstance(error, Unsupported) and self.converter:
            profile, case = self.converter.profile, self._case
            promised = profile.declared.ops is not None and case and profile.covers(case)
            if not promised or isinstance(error, NoSuchForm):
                return Verdict("unsupported", str(error), stage.name)
            return stage.failure("Unsupported", f"declined ops that it declared: {error}")
        if stage.owner == "harness":
            return stage.failure(type(error).__name__, "".join(traceback.format_exception(error)))
        symptom = type(error).__name__
        if stage.owner == "converter":  # in PyTorch, the place follows the spelling, not the bug
            symptom += f" in {explain.raiser(error)}"
        return stage.failure(symptom, explain.exception(error))

    def _build_and_judge(self, case: Case, workdir: Path) -> Verdict:
        with building(case, workdir) as build:
            self._run_section(build, build.script.build, "pytorch", "quantize")
            self._oracle = Oracle(self._record(build.model, build.inputs))
            if not self._oracle.is_quantized:
                raise InvalidGraphError(f"the flow {case.flow} quantizes nothing in this graph")
            for name, section in build.script.roundtrips:
                self._run_section(build, section, "roundtrip", name)
                self._require_unchanged(build, name)
            job = self.job(build.model, build.inputs[0], workdir, self._oracle.is_native)
            job._program = build.program
            return self._judge(job, build.inputs)

    def _run_section(self, build: Build, section: str, owner: Owner, name: str) -> None:
        try:
            with self.stages.enter(owner, name), torch.no_grad():
                build.run(section)
        except (NameError, SyntaxError) as error:
            raise RuntimeError("the case's script is wrong") from error

    def _record(self, model: Any, inputs: Inputs) -> list[Recording]:
        with self.stages.enter("pytorch", "reference"):
            try:
                return record_alike(model, inputs)
            except Exception as error:
                for args in inputs:
                    run_plainly(model, args)  # raises too, if the model is at fault
                cause = error
        raise RuntimeError("the model fails only while it is traced") from cause

    def _require_unchanged(self, build: Build, name: str) -> None:
        with self.stages.enter("roundtrip", name):
            results = [_arrays(run_plainly(build.model, args)) for args in build.inputs]
        for sample, (before, after) in enumerate(zip(self.oracle.expected, results, strict=True)):
            if change := explain.change(before, after):
                # A kernel that reads stray memory gives other results with no help from a file.
                verdict = Verdict("roundtrip-changed", change, name, "values", sample=sample)
                raise _Settled(self._reference_bug() or verdict)

    def job(self, model: Any, example: tuple[Any, ...], workdir: Path, is_native: bool) -> Job:
        batch = self._case.graph.batch if self._case else None
        specs = tuple(_spec(tensor, batch) for tensor in flat_tensors(example))
        options = {**(self._case.options if self._case else {}), **self.settings.options}
        # Round-trips on TVM's side are the converter's to make.
        trips = self._case.roundtrips if self._case else ()
        options |= {name: "true" for name in trips if ROUNDTRIPS[name].place == "tvm"}
        (workdir := workdir / "job").mkdir()
        target = self.settings.target
        return Job(model, copied(example), specs, target, options, workdir, self.stages, is_native)

    def _judge(self, job: Job, inputs: Inputs) -> Verdict:
        if self.converter is None:
            return self._reference_bug() or Verdict("inconclusive", "no converter was run")
        try:
            outputs = self.converted(job)(inputs)
        except OnlyCompiled as reason:
            return self._reference_bug() or Verdict("compiled", str(reason))
        except Unsupported as error:
            verdict = self._verdict_on(error)
            return verdict if verdict.is_finding else self._reference_bug() or verdict
        judgement = self.oracle.judge(outputs, Tolerance.parse(self.settings.tolerance))
        verdict = verdict_of(judgement, partial(explain.violation, case=self._case))
        if verdict.name == "mismatch":
            return _with_output(verdict, outputs)
        counts = {key: getattr(verdict, key) for key in ("checked_elements", "pinned_elements")}
        return replace(bug, **counts) if (bug := self._reference_bug()) else verdict

    def converted(self, job: Job) -> Callable[[Inputs], list[list[Any]]]:
        """Convert. The result gives the converter's outputs on each of some inputs."""
        assert self.converter is not None
        with self.stages.enter("converter", "convert"):
            run = self.converter.function(job)
            if not callable(run):
                raise TypeError(f"the converter must return a function, not {type(run).__name__}")
        if self.settings.compile_only:
            raise OnlyCompiled("not run, as --compile-only asks")

        def outputs(inputs: Inputs) -> list[list[Any]]:
            arrays = [_arrays(flat_tensors(args)) for args in inputs]
            with self.stages.enter("converter", "run"):
                return [_well_formed(run(*sample)) for sample in arrays]

        return outputs

    def _reference_bug(self) -> Verdict | None:
        if (bug := self.oracle.reference_bug) is None:
            return None
        verdict = violated("reference-bug", bug, explain.violation(bug, self._case))
        return _with_output(verdict, self.oracle.expected)


def _with_output(verdict: Verdict, outputs: Outputs) -> Verdict:
    if verdict.output is None or verdict.bounds is None:
        return verdict
    return replace(verdict, got=outputs[verdict.sample][verdict.output])


def _spec(tensor: torch.Tensor, batch: tuple[int, int, int] | None) -> InputSpec:
    spec = InputSpec(tuple(tensor.shape), codes(tensor).numpy().dtype.name, batch_range=batch)
    if not tensor.is_quantized:
        return spec
    return replace(spec, scale=tensor.q_scale(), zero_point=tensor.q_zero_point())


def _arrays(tensors: Sequence[torch.Tensor]) -> list[NDArray[Any]]:
    return [np.array(codes(tensor).numpy(), order="C") for tensor in tensors]


def _well_formed(result: object) -> list[NDArray[Any]]:
    if not isinstance(result, list | tuple):
        bare = isinstance(result, np.ndarray)
        found = "a bare array; wrap it in a list" if bare else type(result).__name__
    elif strays := [item for item in result if not isinstance(item, np.ndarray | np.generic)]:
        found = f"one that holds a {type(strays[0]).__name__}"
    else:
        return [np.array(item) for item in result]  # a converter may reuse its buffers
    text = f"run() must return a list or tuple of numpy arrays, not {found}"
    raise _Settled(Verdict("mismatch", text, "run", "type"))
