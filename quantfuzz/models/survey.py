"""Divides a user's model into named layers, each ending in a tensor that can be returned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from quantfuzz.core.errors import SetupError
from quantfuzz.models import samples
from quantfuzz.models.layering import Layer, Layering
from quantfuzz.models.subject import Subject
from quantfuzz.oracle.calling import run_plainly
from quantfuzz.oracle.recorder import Recording, identical, merge, snapshot


@dataclass(frozen=True)
class Survey:
    layers: tuple[Layer, ...]  # in the order of running
    is_native: bool  # it has natively quantized tensors
    remark: str | None = None  # on layers that cannot be returned
    export: Any = None  # the user's own ONNX file, as an OwnOnnx

    @property
    def inner(self) -> tuple[int, ...]:
        """The layers that can be returned, and that the model as given does not return."""
        inner = [at for at, layer in enumerate(self.layers) if layer.output is None]
        return tuple(at for at in inner if not self.export or at in self.export.tensors)

    def returning(self, kept: Sequence[int], subject: Subject, as_codes: bool = False) -> Any:
        forms = {self.layers[at].site: self.layers[at].form for at in kept}
        if as_codes:
            forms |= {site: "int_repr" for site, form in forms.items() if form == "dequantize"}
        return subject.sites.returning(forms) if forms else subject.model

    def where(self, at: int, op: str = "") -> str:
        """The layer's name, or the module and the source line of one of its ops."""
        return self.layers[at].places.get(op) or self.layers[at].name

    def hidden_behind(self, layer: int, kept: Sequence[int]) -> list[str]:
        """The names of the layers between this one and the returned ones before it."""
        found = {layer}
        for at in range(layer, -1, -1):
            sources = self.layers[at].sources if at in found else ()
            found.update(x for x in sources if self.layers[x].output is None and x not in kept)
        return [self.layers[at].name for at in sorted(found - {layer})]


def survey(subject: Subject) -> Survey:
    """Raises SetupError for a model that there is no point in converting."""
    model, args = subject.model, subject.samples[0]
    own = run_plainly(model, args)
    if not own:
        raise SetupError("the model returns no tensor; return tensors, or tuples or dicts of them")
    if not _same(own, run_plainly(model, args)):
        raise SetupError("the model gives other results on each run; call model.eval() first")
    scopes: Sequence[str] = ()
    lines: Sequence[str] = ()
    try:
        sites = subject.sites
        recording = Recording(
            sites.returning(dict.fromkeys(range(len(sites.scopes)), "clone")), args
        )
        count = len(own) + len(sites.scopes)
        if len(recording.results) != count or not _same(own, recording.results[: len(own)]):
            raise ValueError("that changes PyTorch's own results")
        scopes, lines, remark = sites.scopes, sites.lines, None
    except Exception as error:  # the model as given can still be checked
        recording = Recording(model, args)
        remark = f"This model's layers cannot be returned ({samples.cause(error)})."
    if not recording.is_quantized:
        raise SetupError("the model ran no quantized op; convert it after calibrating it")
    [trace] = merge([recording])
    layers = Layering(trace, scopes, lines).layers()
    return Survey(layers, recording.is_native, remark or subject.remark)


def _same(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> bool:
    pairs = zip(map(snapshot, ours), map(snapshot, theirs), strict=False)
    return len(ours) == len(theirs) and all(identical(*pair) for pair in pairs)
