"""Converts the model with all its layers returned, and writes it for a device to run."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from quantfuzz.checking.check import Check
from quantfuzz.core.errors import OnlyCompiled, SetupError
from quantfuzz.core.formats import Ends
from quantfuzz.core.verdict import Verdict
from quantfuzz.models.request import is_onnx
from quantfuzz.models.running import Bench, Runs
from quantfuzz.models.shipped import device
from quantfuzz.models.shipped.manifest import DeviceManifest
from quantfuzz.models.survey import Survey
from quantfuzz.runners.isolation import write_files
from quantfuzz.runners.places import Packer


def write(survey: Survey, bench: Bench) -> DeviceManifest:
    if bench.subject.later:
        problem = "a vendor's runner makes one call on inputs of one shape"
        raise SetupError(f"--for-device takes no consecutive calls, since {problem}; use --runner")
    check = Check(bench.backend, bench.settings, bench.stages, places=[packer := Packer(None)])
    verdict = check.guarded(partial(_convert_and_write, survey, bench, check, packer))
    if verdict.name != "pass":
        cause = str(verdict).partition("\n")[0]
        raise SetupError(
            f"no file with its layers returned can be written ({cause}); check it here"
        )
    assert bench.settings.for_device is not None
    return DeviceManifest.load(bench.settings.for_device)


def _convert_and_write(
    survey: Survey, bench: Bench, check: Check, packer: Packer, workdir: Path
) -> Verdict:
    subject, settings, kept = bench.subject, bench.settings, survey.inner
    model = survey.returning(
        kept, subject, as_codes=bool(survey.shipped) or bench.backend.returns_codes
    )
    if shipped := survey.shipped:
        places = [shipped.taps[at].place for at in kept]
        outputs = shipped.source.outputs(bench, check, places, workdir)
    else:
        outputs = Runs(bench, check, model, survey.is_native).outputs(workdir)
    with suppress(OnlyCompiled):  # The packer runs nothing, and keeps what it would have run.
        next(outputs)
    with suppress(OnlyCompiled):
        check.conversion.run(subject.samples)
    if not (shipment := packer.shipment):
        return Verdict("unsupported", "the converter writes no file")
    write_files(dict(shipment.files), workdir / "device")
    file, ends = _plain_file(workdir / "device" / shipment.main, bench, check)
    if not ends:
        return Verdict("unsupported", f"a {file.suffix} file does not declare its inputs")
    sizes = [tensor.numel() for tensor in subject.run(model)]
    pairs = zip(ends.outputs, sizes, strict=True)
    sized = [
        x if x.shape is not None and all(x.shape) else replace(x, shape=(n,)) for x, n in pairs
    ]
    samples = shipment.samples
    if is_onnx(file.name):  # Its inputs are numbered, and it leaves out those that are not used.
        samples = [[xs[int(end.name[5:])] for end in ends.inputs] for xs in samples]
    assert settings.for_device is not None
    manifest = DeviceManifest(
        file=file.name,
        converter=settings.converter,
        options=settings.options,
        digest=device.digest(subject),
        samples=len(samples),
        layers=kept,
        inputs=tuple(ends.inputs),
        outputs=tuple(sized),
    )
    device.write(settings.for_device, file, manifest, samples)
    return Verdict("pass")


def _plain_file(file: Path, bench: Bench, check: Check) -> tuple[Path, Ends | None]:
    """Opening a file puts its outputs in the order in which a runner writes them."""
    if is_onnx(file.name):
        from quantfuzz.models.shipped.onnx_source import ends_of
        from quantfuzz.onnx_file import files

        return file, ends_of(files.load(file))
    if not (format := bench.backend.file):
        return file, None
    plain = Path(format.open(check.conversion.job, file, []).file)
    return plain, format.ends(plain)
