"""Hypothesis strategies for graphs and cases."""

from collections.abc import Iterable
from dataclasses import replace

from hypothesis import strategies as st

from quantfuzz.generators import DEFAULT_MAX_NODES
from quantfuzz.generators.case import Case, Graph, Observers
from quantfuzz.generators.domain import Domain, make_domain
from quantfuzz.generators.drawing import Draw
from quantfuzz.generators.flows import FLOWS, Flow
from quantfuzz.generators.graph_drawer import GraphDrawer
from quantfuzz.generators.roundtrips import ROUNDTRIPS


def cases(
    *,
    ops: Iterable[str] | None = None,
    flows: Iterable[str] | None = None,
    roundtrips: Iterable[str] | None = None,
    engine: str | None = None,
    max_nodes: int = DEFAULT_MAX_NODES,
    dynamic_batch: bool = False,
) -> st.SearchStrategy[Case]:
    """Cases over the named ops, flows and round-trips, or over all that are available."""
    return cases_in(make_domain(ops, flows, roundtrips, engine, max_nodes, dynamic_batch))


def graphs(
    *, ops: Iterable[str] | None = None, max_nodes: int = DEFAULT_MAX_NODES
) -> st.SearchStrategy[Graph]:
    """Graphs with inputs and explicit scales, for `Case(flow="native" or "decomposed", ...)`."""
    domain = make_domain(ops, ["native"], [], None, max_nodes)
    return cases_in(domain).map(lambda case: case.graph)


@st.composite
def cases_in(draw: st.DrawFn, domain: Domain) -> Case:
    d = Draw(draw)
    by_share = [name for name in domain.flows for _ in range(FLOWS[name].share)]
    flow = FLOWS[domain.wanted_flow or d.choice(by_share)]
    engine = d.choice([name for name in domain.engines if domain.anchors_of(flow, name)])
    roundtrips = _draw_roundtrips(d, domain, flow)
    d.scripted = flow.scripts or "jit_script" in roundtrips
    if flow.exports and {"jit_trace", "jit_freeze"}.intersection(roundtrips):
        domain = replace(domain, dynamic_batch=False)
    graph = GraphDrawer(d, domain, flow, engine).graph()
    return Case.model_validate(
        {
            "flow": flow.name,
            "engine": engine,
            "roundtrips": roundtrips,
            "observers": _draw_observers(d, graph) if flow.calibrates else Observers(),
            "options": {key: d.choice(values) for key, values in domain.options.items()},
            "graph": graph,
        }
    )


def _draw_observers(d: Draw, graph: Graph) -> Observers:
    # PyTorch refuses a per-channel observer on a transposed convolution.
    transposed = any("conv_transpose" in op for op in graph.ops)
    symmetric = d.chance(0.2)
    return Observers(
        kind="histogram" if d.chance(0.1) else "moving_average" if d.chance(0.25) else "minmax",
        per_channel=not transposed and d.chance(0.5),
        reduce_range=not symmetric and d.chance(0.35),  # observers of uint8 refuse to do both
        symmetric=symmetric,
        seven_bit_weights=d.chance(0.5),
    )


def _draw_roundtrips(d: Draw, domain: Domain, flow: Flow) -> list[str]:
    allowed = domain.roundtrips_of(flow)
    chain = [d.choice(allowed)] if domain.always_roundtrip else []
    for place, chance in (("module", 0.15), ("capture", 0.3), ("freeze", 0.08), ("tvm", 0.08)):
        options = [name for name in allowed if ROUNDTRIPS[name].place == place]
        if options and d.chance(chance):
            chain.append(d.choice(options))
    return _well_ordered(chain)


def _well_ordered(names: list[str]) -> list[str]:
    """The longest chain of these that can run, keeping the earlier of two that clash."""
    chain: list[str] = []
    for name in names:
        both = {name, *chain}
        captures = [item for item in both if ROUNDTRIPS[item].place == "capture"]
        if len(captures) < 2 and not {"export", "jit_freeze"} <= both:
            chain.append(name)
    return [name for name in ROUNDTRIPS if name in chain]
