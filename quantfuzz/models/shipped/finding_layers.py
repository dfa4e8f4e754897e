"""Opens the user's file or dump, and finds out which of the model's layers it can return."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from quantfuzz.checking.check import Check
from quantfuzz.core.verdict import Verdict
from quantfuzz.models.request import is_onnx
from quantfuzz.models.running import Bench, Calls
from quantfuzz.models.shipped.dump import Dump
from quantfuzz.models.shipped.manifest import DeviceManifest
from quantfuzz.models.shipped.matching import LayerFinder
from quantfuzz.models.shipped.source import Shipped, Source, Tap
from quantfuzz.models.shipped.vendor_file import VendorFile
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.account import first_few
from quantfuzz.oracle.recorder import merge
from quantfuzz.oracle.reference import Reference

_SAMPLES = 2  # Two tensors that agree on both are taken to be the same.


def opened(survey: Survey, bench: Bench) -> Survey:
    """Give the survey the user's file or dump, if there is one. An unfit one is a SetupError."""
    settings, subject = bench.settings, bench.subject
    is_itself = hasattr(subject.model, "onnx_inputs")
    if (path := subject.model.path if is_itself else settings.converted) and is_onnx(str(path)):
        from quantfuzz.models.shipped.onnx_source import OnnxSource

        source: Source = OnnxSource.of(path, subject)
        survey = replace(survey, activations=source.activations)
    elif path:
        assert bench.backend.file is not None
        source = VendorFile.of(path, bench.backend.file, subject)
    if settings.outputs:
        source = Dump(settings.outputs[0], settings.outputs)
    elif not path:
        return survey
    elif is_itself:  # Its sites are its tensors.
        taps = {at: Tap(survey.layers[at].site) for at in survey.inner}
        return replace(survey, shipped=Shipped(source, taps))
    return replace(survey, shipped=Shipped(source))


def with_taps(survey: Survey, bench: Bench) -> Survey | Verdict:
    """Give a verdict instead if the source cannot return its inner tensors."""
    assert survey.shipped is not None
    source, subject = survey.shipped.source, bench.subject
    tensors: list[Calls] = []
    check = Check(bench.backend, bench.settings, bench.stages)
    if source.is_recorded:
        tensors += source.outputs(bench, check, None, Path(), _SAMPLES)
    elif (verdict := check.guarded(partial(_read, source, bench, check, tensors))).name != "pass":
        return verdict
    inner = replace(survey, shipped=None).inner
    if len(tensors[0][0]) == len(survey.layers) - len(inner):
        return survey
    model = survey.returning(inner, subject, as_codes=True)
    first = subject.record(model)
    trace = merge([first, *(subject.record(model, at, first) for at in range(1, len(tensors)))])[0]
    tensors, tolerance = [tensors[at] for at in trace.samples], bench.tolerance(survey.activations)
    matcher = LayerFinder(Reference(trace), survey.layers, survey.places(inner), tensors, tolerance)
    written = DeviceManifest.load(source.path).layers if source.path.is_dir() else ()
    taps = matcher.taps({layer: place for place, layer in enumerate(written)})
    return replace(survey, shipped=Shipped(source, taps))


def _read(source: Source, bench: Bench, check: Check, into: list[Calls], workdir: Path) -> Verdict:
    into += source.outputs(bench, check, None, workdir, _SAMPLES)
    return Verdict("pass")


def remark(survey: Survey) -> str | None:
    """Say how many layers cannot be judged on their own."""
    assert survey.shipped is not None
    inner, path = replace(survey, shipped=None).inner, survey.shipped.source.path
    if not (missing := [at for at in inner if at not in survey.shipped.taps]):
        return None
    if len(missing) == len(inner):
        return f"{path} shows none of the model's inner layers, so only its outputs are judged."
    names = first_few([survey.layers[at].name for at in missing])
    return f"These layers have no tensor in {path}, and are judged with the next that has: {names}"
