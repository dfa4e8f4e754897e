"""The steps that run in a sandbox: making a piece of the whole model, and checking one piece."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from quantfuzz.checking import explain, exporting
from quantfuzz.checking.check import Check
from quantfuzz.checking.conversion import arrays_of
from quantfuzz.checking.judging import verdict_of
from quantfuzz.core.errors import NoSuchForm
from quantfuzz.core.verdict import Verdict
from quantfuzz.models.calls import filled
from quantfuzz.models.pieces.of_program import NoLine, ProgramPiece
from quantfuzz.models.pieces.piece import Piece
from quantfuzz.models.request import is_onnx
from quantfuzz.models.running import Bench
from quantfuzz.models.survey import Survey
from quantfuzz.oracle.arrays import as_tensor
from quantfuzz.oracle.calling import copied, flat_tensors, run_plainly
from quantfuzz.oracle.judge import Oracle
from quantfuzz.oracle.recorder import Recording

Whole = tuple[Piece, dict[int, str]]  # With the tensor that is each layer's result.


def whole(survey: Survey, sample: int, call: int, bench: Bench) -> Whole | str:
    """Give the model as a piece, on the input of that call, or else say why it cannot be one."""
    subject = bench.subject
    if subject.state:
        return "the model keeps state in its buffers"
    args = subject.samples[sample]
    for following in subject.calls(sample)[1 : call + 1]:
        args = filled(following, run_plainly(subject.model, args))
    inputs, places = [x[None] for x in arrays_of(flat_tensors(args))], survey.places(survey.inner)
    if survey.shipped and is_onnx(str(survey.shipped.source.path)):
        from quantfuzz.models.pieces.of_onnx import OnnxPiece
        from quantfuzz.models.shipped.onnx_source import OnnxSource

        source = survey.shipped.source
        assert isinstance(source, OnnxSource)
        piece: Piece = OnnxPiece.whole(source.path, [inputs[at] for at in source.places])
        inner = (source.tensors[survey.shipped.taps[at].place].name for at in survey.inner)
        names = [*piece.outputs, *inner]
        return piece, {at: names[place] for at, place in places.items()}
    if survey.is_native:
        return "torch.export takes no quantized tensors"
    try:
        model = survey.returning(survey.inner, subject)
        program = exporting.exported(model, copied(args), [None] * len(inputs), has_state=False)
        piece = ProgramPiece.whole(program.run_decompositions({}), inputs)
    except (NoSuchForm, NoLine) as reason:
        return str(reason)
    return piece, {at: piece.outputs[place] for at, place in places.items()}


def check(piece: Piece, activations: tuple[str, ...], bench: Bench) -> Verdict:
    own = Check(bench.backend, bench.settings, bench.stages)
    return own.guarded(partial(_judged, piece, activations, bench, own))


def _judged(
    piece: Piece, activations: tuple[str, ...], bench: Bench, check: Check, workdir: Path
) -> Verdict:
    model, samples = piece.model(workdir), [tuple(map(as_tensor, x)) for x in piece.samples]
    with bench.stages.enter("pytorch", "reference"):
        oracle = Oracle([Recording(model, args) for args in samples], is_all=True)
    job = check.job(model, samples[0], workdir, False, None)
    if file := getattr(model, "path", None):
        job.options = {**job.options, **(bench.backend.onnx_options or {})}
        (job.workdir / file.name).write_bytes(file.read_bytes())
    outputs = check.converted(job)(samples)
    judgement = oracle.judge(outputs, bench.tolerance(activations))
    verdict = verdict_of(judgement, partial(explain.violation, case=None))
    if verdict.output is None:
        return verdict
    got, expected = (
        np.array(x[verdict.sample][verdict.output]) for x in (outputs, oracle.expected)
    )
    return replace(verdict, got=got, expected=expected)
