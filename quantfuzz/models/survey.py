"""Divides a user's model into named layers, each ending in a tensor that can be returned."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from quantfuzz.core.errors import SetupError
from quantfuzz.models import samples
from quantfuzz.models.sites import Form
from quantfuzz.models.subject import Subject
from quantfuzz.oracle.readings import Dataflow
from quantfuzz.oracle.recorder import Recording, codes, identical, merge, run_plainly
from quantfuzz.oracle.rules.quantization import DECOMPOSED_QUANTIZE
from quantfuzz.oracle.trace import CONSTANT, INPUT, VIEW, Ref, Step, Trace

_COPIES = (VIEW, "aten::clone")
_PRODUCTS = ("conv", "linear", "mm", "matmul", "attention")  # in the names of such sums


@dataclass(frozen=True)
class Layer:
    """A tensor that can be returned, with the ops since the previous ones."""

    name: str
    op: str
    sources: tuple[int, ...]  # the layers that it reads
    output: int | None = None  # its place among the model's own outputs, if it is one
    site: int = -1  # where and how to return it, if it is no output
    form: Form = None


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
    try:
        sites = subject.sites
        recording = Recording(
            sites.returning(dict.fromkeys(range(len(sites.scopes)), "clone")), args
        )
        count = len(own) + len(sites.scopes)
        if len(recording.results) != count or not _same(own, recording.results[: len(own)]):
            raise ValueError("that changes PyTorch's own results")
        scopes, remark = sites.scopes, None
    except Exception as error:  # the model as given can still be checked
        recording = Recording(model, args)
        remark = f"This model's layers cannot be returned ({samples.cause(error)})."
    if not recording.is_quantized:
        raise SetupError("the model ran no quantized op; convert it after calibrating it")
    [trace] = merge([recording])
    return Survey(_Layering(trace, scopes).layers(), recording.is_native, remark)


def _same(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> bool:
    pairs = zip(map(codes, ours), map(codes, theirs), strict=False)
    return len(ours) == len(theirs) and all(identical(*pair) for pair in pairs)


class _Layering:
    """Of the trace of a model that returns its own outputs, and then a clone for every site."""

    def __init__(self, trace: Trace, scopes: Sequence[str]) -> None:
        self._trace, self._scopes, self._flow = trace, scopes, Dataflow(trace)
        count = len(trace.outputs) - len(scopes)
        self._own = [ref and self._flow.reading(ref).ref for ref in trace.outputs[:count]]
        self._behind = {x.index for ref in self._own if ref for x in self._flow.upstream(ref)}
        self._sites: dict[int, int] = {}  # a tensor's index, to the first site that has it
        self._refs: dict[int, Ref] = {}
        self._named: Counter[str] = Counter()
        for site, clone in enumerate(trace.outputs[count:]):
            for ref in self._flow.producers[clone.index].operands if clone else ():
                if not ref.constant and 0 not in ref.shape and ref.index not in self._sites:
                    self._sites[ref.index], self._refs[ref.index] = site, ref

    def layers(self) -> tuple[Layer, ...]:
        forms = self._forms()
        returned = [(ref, at) for at, ref in enumerate(self._own) if ref]
        found = sorted(
            [*returned, *((self._refs[index], None) for index in forms)], key=lambda x: x[0].index
        )
        numbers = {ref.index: number for number, (ref, _) in enumerate(found)}
        layers = []
        for ref, output in found:
            refs = [*self._flow.upstream(ref, frozenset(numbers)), ref]
            steps = [self._flow.producers[item.index] for item in refs]
            read = {numbers[x.index] for step in steps for x in step.operands if x.index in numbers}
            place = (self._sites[ref.index], forms[ref.index]) if output is None else ()
            layers.append(Layer(*self._label(steps), tuple(sorted(read)), output, *place))
        # The trace ends where the model's steps start to depend on its data.
        lost = [at for at, ref in enumerate(self._own) if ref is None]
        return (*layers, *(Layer(f"output {at}", "unknown", (), at) for at in lost))

    def _forms(self) -> dict[int, Form]:
        """Every quantized tensor, and enough floats that each sum of products has its own layer."""
        own = {ref.index for ref in self._own if ref}
        # The converter need not compute what no output depends on.
        used = set(self._trace.values) if None in self._own else self._behind | own
        steps = [step for step in self._trace.steps if step.results[0].index in used]
        readers = Counter(x.index for s in steps if s.op not in _COPIES for x in set(s.operands))
        forms: dict[int, Form] = {}
        summed: set[int] = set()  # tensors with a sum of products since the last returned ones
        for step in steps:
            for operand in step.operands if _is_product(step) else ():
                copies = [x for x in self._originals(operand) if self._is_float_site(x)]
                if copies and copies[-1].index in summed:
                    forms[copies[-1].index] = "clone"
                    summed.remove(copies[-1].index)
            for ref in step.results:
                if ref.index in self._sites and ref.grid and ref.grid.fits_float32:
                    forms[ref.index] = "dequantize"
                elif ref.index in self._sites and step.op in DECOMPOSED_QUANTIZE:
                    forms[ref.index] = None
                elif _is_product(step) or any(x.index in summed for x in step.operands):
                    if readers[ref.index] > 1 and self._is_float_site(ref):  # a residual stream
                        forms[ref.index] = "clone"
                    else:
                        summed |= {ref.index} - own
        return {index: form for index, form in forms.items() if index in used - own}

    def _is_float_site(self, ref: Ref) -> bool:
        return ref.index in self._sites and ref.dtype == torch.float32

    def _originals(self, ref: Ref) -> list[Ref]:
        """The tensor, and those that it is a view or a copy of."""
        step = self._flow.producers[ref.index]
        return [ref, *(self._originals(step.operands[0]) if step.op in _COPIES else ())]

    def _label(self, steps: Sequence[Step]) -> tuple[str, str]:
        """A layer has the name of its main op's module."""
        working = [s for s in steps if s.op not in (INPUT, CONSTANT) and "quantize_" not in s.op]
        working = [step for step in working if step.name != "dequantize"] or [steps[-1]]
        working = [s for s in working if s.op not in _COPIES] or working
        main = next(filter(_is_product, reversed(working)), working[0])
        later = [index for index in self._sites if index >= main.results[0].index]
        scope = self._scopes[self._sites[min(later)]] if later else ""
        if not scope or any(other.startswith(f"{scope}.") for other in self._scopes):
            scope = f"{scope}.{_short(main)}".removeprefix(".")  # a function among modules
            self._named[scope] += 1
            scope += f"_{self._named[scope] - 1}" * (self._named[scope] > 1)
        return scope, "+".join(dict.fromkeys(map(_short, working)))


def _short(step: Step) -> str:
    return step.name.rpartition("::")[2].removeprefix("_")


def _is_product(step: Step) -> bool:
    name = _short(step)
    return (
        not step.results[0].constant
        and "upsample" not in name
        and any(word in name for word in _PRODUCTS)
    )
