"""Chooses the ops, flows and options to draw, from the settings and a backend's declaration."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from quantfuzz.core import migrations, text
from quantfuzz.core.backend import Backend, Build, BuiltIn
from quantfuzz.core.errors import SetupError
from quantfuzz.core.settings import Names, Settings
from quantfuzz.core.targets import EMULATED
from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import NO_ROUNDTRIPS, Domain, known, make_domain
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.node_view import Accepts, NodeView, views_of
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.generators.schemes import SCHEMES
from quantfuzz.generators.values import finite


def with_known_names(settings: Settings) -> Settings:
    """As the tables spell them, so that AvgPool2d is avg_pool2d. This needs no torch."""

    def spelled(kind: str, names: Sequence[str] | None, table: Collection[str]) -> Names:
        plain = {name.replace("_", ""): name for name in table}
        found = [plain.get(re.sub("[-_]", "", name.lower()), name) for name in names or ()]
        return None if names is None else known(kind, found, table)

    return replace(
        settings,
        ops=spelled("op", settings.ops, OPS),
        flows=spelled("flow", settings.flows, FLOWS),
        schemes=spelled("scheme", settings.schemes, SCHEMES),
        roundtrips=spelled("round-trip", settings.roundtrips, [*ROUNDTRIPS, NO_ROUNDTRIPS]),
        engine=settings.engine and "".join(spelled("engine", [settings.engine], ENGINES) or ()),
    )


def domain_of(backend: Backend, settings: Settings) -> Domain:
    flows = _both("flows", settings.flows, backend.flows)
    if settings.flows is None and flows is not None:  # only a flow asked for by name must be there
        flows = [name for name in flows if not FLOWS[name].why_unavailable()] or flows
    for name in set(settings.roundtrips or ()) & ROUNDTRIPS.keys() - set(backend.roundtrips):
        if ROUNDTRIPS[name].place == "converter":
            raise SetupError(f"{backend.name} does not make the round-trip {name}; drop it")
    fixed = {key: (value,) for key, value in settings.options.items()}
    return make_domain(
        ops=_both("ops", settings.ops, backend.ops),
        flows=flows,
        roundtrips=backend.usual_roundtrips()
        if settings.roundtrips is None
        else settings.roundtrips,
        engine=settings.engine,
        max_nodes=settings.max_nodes,
        dynamic_batch=backend.dynamic_batch,
        own_roundtrips=backend.roundtrips,
        options={**backend.options, **fixed},
        own_quantizer=backend.has_quantizer,
        schemes=_both("schemes", settings.schemes, backend.schemes),
    )


def _both(
    kind: str, asked: Sequence[str] | None, declared: Sequence[str] | None
) -> Sequence[str] | None:
    if asked is None or declared is None:
        return declared if asked is None else asked
    if shared := [name for name in asked if name in declared]:
        return shared
    raise SetupError(f"the converter declares none of these {kind}; it has {', '.join(declared)}")


def with_exportable_ends(case: Case) -> Case:
    """The legacy ONNX exporter takes no quantized input or output, nor a scripted list or dict."""
    if not FLOWS[case.flow].is_native:
        return case
    inputs = tuple(item.replace(as_codes=False) for item in case.graph.inputs)
    graph = case.graph.replace(inputs=inputs, returns_codes=False)
    if any("jit" in name for name in (case.flow, *case.roundtrips)):
        graph = graph.replace(list_input=False, container=graph.container.replace("dict", "tuple"))
    return case.replace(graph=graph)


def fitted(backend: Backend, case: Case) -> Case:
    """A drawn case, with the inputs and ends that a built-in converter's route can take."""
    if not isinstance(backend, BuiltIn):
        return case
    if FLOWS[case.flow].exports and backend.dynamic_option in list(case.options.items()):
        inputs = (x.replace(samples=Array(finite(x.samples.values))) for x in case.graph.inputs)
        case = case.replace(graph=case.graph.replace(inputs=tuple(inputs)))
    return with_exportable_ends(case) if backend.reads_onnx else case


def is_declared(backend: Backend, case: Case) -> bool:
    """Whether the case keeps to what is declared. Any converter has to quantize."""
    ops, flows, needed = backend.ops, backend.flows, set(case.graph.ops) - {"quantize"}
    if backend.schemes is not None and not case.schemes <= set(backend.schemes):
        return False
    return (flows is None or case.flow in flows) and (ops is None or needed <= set(ops))


def is_accepted(backend: Backend, case: Case) -> bool:
    return not refused_ops(backend, case)


def refused_ops(backend: Backend, case: Case) -> list[str]:
    if not (accepts := predicate_of(backend, case.options)):
        return []
    return sorted({view.op for view in views_of(case, backend.has_quantizer) if not accepts(view)})


def is_promised(backend: Backend, case: Case) -> bool:
    """Whether declining the case would break the backend's declaration."""
    return backend.ops is not None and is_declared(backend, case) and is_accepted(backend, case)


def options_of(backend: Backend, case: Case | None, settings: Settings) -> dict[str, str]:
    """For the job. A round-trip that is the converter's to make is an option too."""
    drawn, trips = (case.options, case.roundtrips) if case else ({}, ())
    own = {name: "true" for name in trips if ROUNDTRIPS[name].place == "converter"}
    if isinstance(backend, BuiltIn) and case:
        drawn = migrations.options(drawn)
        # A file may not set those by which the harness has a converter write to a path.
        drawn = {key: x for key, x in drawn.items() if key in backend.option_names}
        if not is_quantized(case):
            own["float"] = "true"  # so that a reproducer can leave out what only quantization needs
    for key in settings.options.keys() & backend.build_keys:
        if settings.options[key] != drawn.get(key):  # the later ones are details of another build
            details = backend.build_keys[backend.build_keys.index(key) :]
            drawn = {name: x for name, x in drawn.items() if name not in details}
    return {**backend.default_options(), **drawn, **settings.options, **own}


def is_quantized(case: Case) -> bool:
    has_weights = any(node.weight_quantization for node in case.graph.nodes)
    return bool(case.graph.grids) or FLOWS[case.flow].calibrates or has_weights


def predicate_of(backend: Backend, options: Build) -> Accepts | None:
    accepts = backend.accepts_under({**backend.default_options(), **options})
    return accepts and partial(_ask, accepts)


def _ask(accepts: Accepts, view: NodeView) -> bool:
    try:
        return bool(accepts(view))
    except (Exception, SystemExit) as error:
        cause = text.exception(error).replace("\n", ", ")
        where = f"{view.op} with the shapes {view.shapes}"
        raise SetupError(f"the converter's accepts raised {cause}, on {where}; mend it") from None


def target_of(backend: Backend, settings: Settings) -> str:
    """A user's converter is given the emulated card as any other."""
    is_hidden = settings.target == EMULATED and not isinstance(backend, BuiltIn)
    return "cuda" if is_hidden else settings.target
