"""Checks one case: builds its model, runs PyTorch, converts, runs the result and judges it."""

import gc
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

from quantfuzz.checking import cuda, drawing, explain, onnx_export
from quantfuzz.checking.host import FILES, JobHost, OnlyCompiled
from quantfuzz.checking.judging import refereed, verdict_of, violated
from quantfuzz.core import environment, text
from quantfuzz.core.backend import Backend, BuiltIn
from quantfuzz.core.errors import NoSuchForm, SetupError, Unsupported
from quantfuzz.core.job import InputSpec, Job
from quantfuzz.core.settings import Settings
from quantfuzz.core.stages import RELEASE, Owner, Stages
from quantfuzz.core.verdict import ONNX_EXPORT, OVERWRITTEN, Verdict
from quantfuzz.generators.build import Build, building
from quantfuzz.generators.case import Case
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.generators.flows import FLOWS
from quantfuzz.oracle.arrays import as_array
from quantfuzz.oracle.calling import call, copied, flat_tensors, plain_execution, run_plainly, split
from quantfuzz.oracle.judge import Oracle, Outputs
from quantfuzz.oracle.recorder import Recording
from quantfuzz.oracle.tape import record_alike
from quantfuzz.oracle.tolerance import Tolerance

Inputs = Sequence[tuple[Any, ...]]


class _Settled(Exception):
    """Ends a check early, with the verdict that is the argument."""


@dataclass
class Check:
    backend: Backend
    settings: Settings
    stages: Stages = field(default_factory=Stages)
    converts: bool = True  # or it checks PyTorch alone
    _case: Case | None = None
    _oracle: Oracle | None = None
    _recordings: Sequence[Recording] = ()  # of a case's inputs
    _host: JobHost | None = None
    _sample: int = 0  # the input that the converter was last given
    _held: list[Any] = field(default_factory=list)  # all that the converter may have made

    def of_case(self, case: Case) -> Verdict:
        """Raises InvalidGraphError if the case describes no quantized model."""
        self._case = case
        if problem := self.backend.why_invalid(
            drawing.options_of(self.backend, case, self.settings)
        ):
            raise SetupError(f"in the case's options: {problem}")
        verdict = self.guarded(partial(self._build_and_judge, case))
        if verdict.name == "pass" and not verdict.fell_back and isinstance(self.backend, BuiltIn):
            learnt = ", ".join(drawing.refused_ops(self.backend, case))
            remark = learnt and f"It passed with a form of {learnt} that it does not declare."
            verdict = replace(verdict, remark=verdict.remark or remark)
        if not (verdict.is_finding and self._oracle):
            return verdict
        try:
            right = self._oracle.judge(self._oracle.expected, Tolerance())
        except Exception as error:
            return self._verdict_on(error)
        return replace(verdict, provable=not right.doubts())

    @property
    def oracle(self) -> Oracle:
        assert self._oracle is not None
        return self._oracle

    @property
    def rewrites(self) -> Sequence[str]:
        return [x for describe in self._host.rewrites for x in describe()] if self._host else ()

    def guarded(self, work: Callable[[Path], Verdict]) -> Verdict:
        """Do the work in a new folder. An exception becomes a verdict on whoever raised it."""
        with tempfile.TemporaryDirectory() as workdir, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch has deprecated most of what runs here
            verdict = self._caught(partial(work, Path(workdir)))
            if verdict.is_failure:
                environment.require_room(Path(workdir), verdict.explanation)
        if self._held and verdict.name != "crash":  # freeing a poisoned GPU's memory would abort
            with self.stages.enter("converter", RELEASE):  # so that a destructor's crash is its own
                self._held.clear()
                gc.collect(1)
        verdict, host = verdict.on(self.settings.target), self._host
        if host is None:
            return verdict
        fell_back = tuple(dict.fromkeys(what for what in host.fallbacks if what is not None))
        return replace(verdict, read=frozenset(host.read), fell_back=fell_back, chosen=host.chosen)

    def _caught(self, work: Callable[[], Verdict]) -> Verdict:
        try:
            return work()
        except _Settled as settled:
            verdict: Verdict = settled.args[0]
            return verdict
        except OnlyCompiled as reason:
            return Verdict("compiled", str(reason))
        except (InvalidGraphError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a converter may even call sys.exit()
            return self._verdict_on(error)

    def _verdict_on(self, error: BaseException) -> Verdict:
        stage, backend, case = self.stages.where(error), self.backend, self._case
        is_converters = stage.owner == "converter"
        if isinstance(error, Unsupported) or (
            is_converters and backend.is_refusal(error, stage.name)
        ):
            if case and not isinstance(error, NoSuchForm) and drawing.is_promised(backend, case):
                return stage.failure("Unsupported", f"declined ops that it declared: {error}")
            return Verdict("unsupported", str(error), stage.name)
        if stage.owner == "harness":
            return stage.failure(type(error).__name__, "".join(traceback.format_exception(error)))
        # In PyTorch, the place follows the spelling, not the bug.
        symptom = type(error).__name__ + f" in {text.raiser(error)}" * is_converters
        return replace(stage.failure(symptom, text.exception(error)), sample=self._sample)

    def _build_and_judge(self, case: Case, workdir: Path) -> Verdict:
        flow, options = FLOWS[case.flow], drawing.options_of(self.backend, case, self.settings)
        quantizer = self.backend.quantizer_under(options)
        with building(case, workdir, quantizer if flow.exports else None) as build:
            self._quantize(build, case, workdir, is_own=flow.exports and quantizer is not None)
            self._recordings = self._record(build.model, build.inputs)
            self._oracle = Oracle(self._recordings, trusts=True)
            if flow.calibrates and not self._oracle.is_quantized:
                if flow.exports and quantizer:
                    return Verdict("unsupported", "its quantizer quantizes nothing", "quantize")
                raise InvalidGraphError(f"the flow {case.flow} quantizes nothing in this graph")
            for name, section in build.script.roundtrips:
                self._run_section(build, section, "roundtrip", name)
                self._require_unchanged(build, name)
            if not self.converts:
                return self._reference_bug() or Verdict("inconclusive", "no converter was run")
            is_native = flow.is_native
            job = self.job(
                build.model, build.inputs[0], workdir, is_native, build.program, case.graph.batch
            )
            verdict = self._caught(partial(self._judge, job, build.inputs))
            if verdict.is_failure:
                return self._with_exporters_part(verdict, job, build.inputs)
            counts = {key: getattr(verdict, key) for key in ("checked_elements", "pinned_elements")}
            return replace(bug, **counts) if (bug := self._reference_bug()) else verdict

    def _quantize(self, build: Build, case: Case, workdir: Path, is_own: bool) -> None:
        try:
            self._run_section(
                build, build.script.build, "converter" if is_own else "pytorch", "quantize"
            )
        except Exception:
            if is_own:  # it is PyTorch's failure if the stock quantizer fails too
                with building(case, workdir) as stock:
                    self._run_section(stock, stock.script.build, "pytorch", "quantize")
            raise

    def _run_section(self, build: Build, section: str, owner: Owner, name: str) -> None:
        try:
            with self.stages.enter(owner, name), torch.no_grad():
                build.run(section)
        except (NameError, SyntaxError) as error:
            if owner == "converter":
                raise
            raise RuntimeError("the case's script is wrong") from error

    def _record(self, model: Any, inputs: Inputs) -> list[Recording]:
        with self.stages.enter("pytorch", "reference"):
            try:
                return record_alike(model, inputs)
            except Exception as error:
                cause = error
            for args in inputs:
                run_plainly(model, args)  # raises too, if the model is at fault
        raise RuntimeError("the model fails only while it is traced") from cause

    def _require_unchanged(self, build: Build, name: str) -> None:
        with self.stages.enter("roundtrip", name):
            results = [_arrays(run_plainly(build.model, args)) for args in build.inputs]
        for sample, (before, after) in enumerate(zip(self.oracle.expected, results, strict=True)):
            if change := explain.change(before, after):
                if self.oracle.is_reordered(results):
                    return
                # A kernel that reads stray memory gives other results with no help from a file.
                verdict = Verdict("roundtrip-changed", change, name, "values", sample=sample)
                raise _Settled(self._reference_bug() or verdict)

    def job(
        self,
        model: Any,
        example: tuple[Any, ...],
        workdir: Path,
        is_native: bool,
        program: Any,
        batch: tuple[int, int, int] | None = None,
    ) -> Job:
        backend, case, target = self.backend, self._case, self.settings.target
        specs = tuple(_spec(x, batch) for x in flat_tensors(example))
        options = drawing.options_of(backend, case, self.settings)
        absence = None if "bundle" in options else backend.absence(target)
        self._host = JobHost(backend, self.stages, is_native, absence, program)
        (workdir := workdir / "job").mkdir()
        args, kwargs = split(copied(example))
        target = drawing.target_of(backend, self.settings)
        return Job(model, args, specs, target, options, workdir, self._host, kwargs)

    def _judge(self, job: Job, inputs: Inputs) -> Verdict:
        outputs = self.converted(job)(inputs)
        if is_cut := len(outputs) < len(inputs):
            self._oracle = Oracle(self._recordings[: len(outputs)], trusts=True)
        tolerance = self.backend.tolerance(self.settings.tolerance, job.options)
        judgement = self.oracle.judge(outputs, tolerance)
        verdict = verdict_of(judgement, partial(explain.violation, case=self._case))
        if is_cut and not verdict.is_failure:
            cut = f"{verdict.explanation}; on {len(outputs)} of {len(inputs)} inputs"
            verdict = replace(
                verdict, explanation=cut, remark="Emulation took too long for all inputs."
            )
        return self._with_arrays(verdict, outputs)

    def converted(self, job: Job) -> Callable[[Inputs], list[list[Any]]]:
        """Convert. The result gives the converter's outputs on each of some inputs."""
        held, model = self._held, vars(job)["model"]
        with self.stages.enter("converter", "convert"), cuda.prepared(self.settings, self.stages):
            held += [job, self.backend.convert(job)]
            if not callable(held[-1]) and None not in job._host.fallbacks:
                kind = type(held[-1]).__name__
                raise TypeError(f"the converter must return a function, not {kind}")
        _require_delegated(job)
        if self.settings.compile_only:
            raise OnlyCompiled("not run, as --compile-only asks")

        def outputs(inputs: Inputs) -> list[list[Any]]:
            arrays = [_arrays(flat_tensors(args)) for args in inputs]
            results = []
            with self.stages.enter("converter", "run"), cuda.prepared(self.settings, self.stages):
                for self._sample, sample in enumerate(arrays):
                    results.append(_well_formed(held[-1](*sample)))
                    if self._recordings and cuda.has_run_enough(self.settings):
                        break
            _require_delegated(job)
            for number, args in enumerate(inputs):
                _require_untouched(model, args, arrays[number], number)
            return results

        return outputs

    def _with_exporters_part(self, verdict: Verdict, job: Job, inputs: Inputs) -> Verdict:
        if verdict.stage == ONNX_EXPORT or verdict.name not in ("mismatch", "crash"):
            return verdict
        arrays = _arrays(flat_tensors(inputs[verdict.sample]))
        for name, run in job._host.referees.items():
            with self.stages.enter("converter", "referee"):
                verdict = refereed(verdict, name, partial(run, *arrays))
        if "onnx" not in job._host.read or not (file := job.workdir / FILES["onnx"]).exists():
            return verdict
        return onnx_export.blamed(file, verdict, arrays)

    def _reference_bug(self) -> Verdict | None:
        if (bug := self.oracle.reference_bug) is None:
            return None
        verdict = violated("reference-bug", bug, explain.violation(bug, self._case))
        return self._with_arrays(verdict, self.oracle.expected)

    def _with_arrays(self, verdict: Verdict, outputs: Outputs) -> Verdict:
        if verdict.output is None:
            return verdict
        got, expected = (x[verdict.sample][verdict.output] for x in (outputs, self.oracle.expected))
        return replace(verdict, got=got, expected=expected)


def _require_delegated(job: Job) -> None:
    if None in job._host.fallbacks:
        raise _Settled(Verdict("unsupported", "all of the model fell back", "convert"))


def _require_untouched(model: Any, args: Any, arrays: Sequence[NDArray[Any]], sample: int) -> None:
    """A converter may overwrite an input only if the model itself does."""
    before = [as_array(tensor).tobytes() for tensor in flat_tensors(args)]
    if changed := [at for at, array in enumerate(arrays) if array.tobytes() != before[at]]:
        with plain_execution():
            call(model, own := copied(args))
        for at in changed:
            if as_array(flat_tensors(own)[at]).tobytes() == before[at]:
                text = f"run() overwrote its input {at}, which the model leaves as it is"
                raise _Settled(Verdict("mismatch", text, "run", OVERWRITTEN, sample=sample))


def _spec(tensor: torch.Tensor, batch: tuple[int, int, int] | None) -> InputSpec:
    spec = InputSpec(tuple(tensor.shape), as_array(tensor).dtype.name, batch_range=batch)
    if not tensor.is_quantized:
        return spec
    return replace(spec, scale=tensor.q_scale(), zero_point=tensor.q_zero_point())


def _arrays(tensors: Sequence[torch.Tensor]) -> list[NDArray[Any]]:
    return [np.array(as_array(tensor), order="C") for tensor in tensors]


def _well_formed(result: object) -> list[NDArray[Any]]:
    if not isinstance(result, list | tuple):
        bare = isinstance(result, np.ndarray)
        found = "a bare array; wrap it in a list" if bare else type(result).__name__
    elif strays := [item for item in result if not isinstance(item, np.ndarray | np.generic)]:
        found = f"one that holds a {type(strays[0]).__name__}"
    else:
        return [np.array(item) for item in result]  # a converter may reuse its buffers
    message = f"run() must return a list or tuple of numpy arrays, not {found}"
    raise _Settled(Verdict("mismatch", message, "run", "type"))
