"""What has been checked, and how batches are steered by it."""

from collections import Counter
from dataclasses import replace

from builders import chain, node, noise

from quantfuzz.campaign.coverage import Coverage, Decks, items_of
from quantfuzz.campaign.ledger import Hits, Ledger, Records
from quantfuzz.campaign.plan import Plan
from quantfuzz.campaign.tasks import Batch, Outcome, cases_of
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings import corpus
from quantfuzz.findings.matcher import Matcher
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.motifs import MOTIFS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.strategies import draw

DOMAIN = make_domain(["relu", "tanh", "sigmoid", "avg_pool2d"], ["native"], [])
POOL = node("avg_pool2d", 1, kernel_size=2, ceil_mode=True)
CASE = chain(node("relu"), POOL, samples=noise(1, 1, 4, 4))


def test_only_a_pass_covers():
    coverage = Coverage()
    coverage.add(CASE.graph.ops, items_of(CASE, proved=()))
    assert not any(coverage.to_json(DOMAIN)["seen"].values())
    coverage.add(CASE.graph.ops, items_of(CASE, proved=[0]))
    report = coverage.to_json(DOMAIN)
    assert report["seen"] == dict(op=2, argument=1, dtype=2, flow=2, pair=1, **{"round-trip": 0})
    assert sorted(report["holes"]["op"]) == ["sigmoid", "tanh"]
    assert "avg_pool2d padding" in report["holes"]["argument"]
    assert "avg_pool2d relu" in report["holes"]["pair"]


def test_an_op_that_no_conclusive_output_depends_on_is_not_covered():
    case = CASE.replace(graph=CASE.graph.replace(outputs=("t1", "t2")))
    assert {name for kind, name in items_of(case, proved=[0]) if kind == "op"} == {"relu"}


def test_holes_are_favoured_unless_they_cannot_be_filled():
    coverage = Coverage()
    holes = coverage.to_json(DOMAIN)["holes"]
    items = {(kind, name) for kind, names in holes.items() for name in names}
    for _ in range(30):
        passed = frozenset(i for i in items if not {"tanh", "avg_pool2d"} & {*i[1].split()})
        coverage.add(["relu", "sigmoid", "avg_pool2d"], passed)
    cards = Counter(coverage.decks(DOMAIN).ops)
    assert cards["tanh"] > cards["relu"] == cards["avg_pool2d"] == 1


def test_every_op_is_dealt_early_and_drawn_from():
    domain = make_domain()
    decks = Coverage().decks(domain)
    hands = [hand for batch in range(21) for hand in decks.steer(domain, 3, batch)]
    for flows in (("native", "eager", "eager_qat"), ("decomposed",)):
        dealt = {op for hand in hands if hand.wanted_flow in flows for op in hand.wanted_ops}
        assert dealt == set(domain.ops)
    assert {name for hand in hands for name in hand.wanted_motifs} == set(MOTIFS)
    for hand in hands[:8]:
        [case] = draw(replace(hand, wanted_motifs=()), 0, 1)
        assert case.flow == hand.wanted_flow
        in_float32 = case.graph.precision == "float32"
        runnable = [op for op in hand.wanted_ops if in_float32 or OPS[op].has_half_kernel]
        assert set(filter(FLOWS[case.flow].takes_op, runnable)) <= set(case.graph.ops)


def test_shards_differ_and_coverage_carries_over(runs):
    file = runs.folder / "state" / "coverage.json"
    flags = (*runs.small, "--cases", 6, "--jobs", 1, "--coverage", file)
    for shard in (1, 2):
        assert runs.here(*flags, "--shard", f"{shard}/2", out=f"shard{shard}") == 0
    first, second = (runs.summary(f"shard{shard}") for shard in (1, 2))
    assert first["coverage"] != second["coverage"]
    passes = sum(run["ops"].get("add", {}).get("pass", 0) for run in (first, second))
    assert passes >= Coverage.load(file).passes["op"]["add"] > passes / 2


def test_a_bug_of_pytorchs_is_steered_around_from_its_second_sighting_but_not_always(tmp_path):
    folder = corpus.BUNDLED / "torch-bilinear-same-size"
    [stored] = (x for x in corpus.read(corpus.BUNDLED) if x.folder == folder)
    ledger = Ledger(tmp_path, Backend(convert=print), [stored], Records())
    failure = Outcome.of(0, stored.case(), Verdict("reference-bug", "", "reference", "values"))
    for is_frequent in (False, True):
        ledger.note_try(failure)
        ledger.hit(ledger.bugs[folder.name], Hits(id="", hits=1))
        assert bool(ledger.frequent()) == is_frequent

    avoided = [
        Matcher(verdict="reference-bug", stage="reference", symptoms=["values"], ops=["relu"])
    ]
    domain = make_domain(["relu", "tanh"], ["native"], [], max_nodes=1)
    plan, decks = Plan(Settings("qrelax"), Backend(convert=print), domain), Decks()
    batches = (Batch(plan, decks, number, 8, 1, avoided, frozenset()) for number in range(34, 40))
    kept = ["relu" in case.graph.ops for x in batches for case, _, _ in cases_of(x, set())]
    assert 0 < sum(kept) < len(kept) / 4
