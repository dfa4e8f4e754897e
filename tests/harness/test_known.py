"""What shows that a failure is a known bug, and what a run draws for a built-in converter."""

from dataclasses import replace

import numpy as np
import pytest
from builders import chain, grid, node, noise

from quantfuzz.campaign import tasks
from quantfuzz.checking import drawing
from quantfuzz.checking.loading import resolve
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.corpus import Entry
from quantfuzz.findings.failure import Failure
from quantfuzz.findings.matcher import Matcher
from quantfuzz.findings.stored_verdict import StoredVerdict
from quantfuzz.findings.traits import Features
from quantfuzz.triage import isolated, merge, settling, slipping
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.investigate import Investigation
from quantfuzz.triage.known import Explainer, Known

PLACE = "\nraised in lower, passes.py:7"
SIGN = f"ValueError: Passes failed: line 3: cannot legalize sign of tensor<2xi64> into int8{PLACE}"


def bug(case, when, converter="mine", **fields):
    matcher = Matcher(
        converters=(converter,), verdict="mismatch", stage="run", symptoms=("values",), when=when
    )
    entry = Entry(title="t", component="c", matchers=(matcher.replace(**fields),))
    return Known("bug", entry, case, None, is_new=True)


def test_what_is_left_of_a_case_with_two_bugs_is_matched_as_itself(in_worker, cli):
    settings = Settings(cli.converter("two_bugs.py:drops_two_pool_arguments"))
    first = node("avg_pool2d", kernel_size=1, divisor_override=2)
    second = node("avg_pool2d", 1, kernel_size=2, padding=1, count_include_pad=False)
    case = chain(first, second, samples=noise(1, 1, 3, 3), flow="decomposed", returns=("t1", "t2"))
    failure = Failure(case, in_worker(isolated.check, case, settings))
    name = in_worker(isolated.profile, settings).name
    known = bug(case, ("divisor_override",), name, ops=("avg_pool2d",))
    settled = in_worker(settling.explain, settings, failure, [known], {})
    assert (settled.bug, settled.failure.verdict.output) == (None, 1)
    assert "count_include_pad=False" in dict(settled.features.nodes)["avg_pool2d"]


def test_a_bug_that_strikes_twice_in_one_case_is_still_known(in_worker, cli):
    settings = Settings(cli.converter("two_bugs.py:drops_two_pool_arguments"))
    pools = [node("avg_pool2d", at, kernel_size=1, divisor_override=2) for at in (0, 1)]
    case = chain(*pools, samples=noise(1, 1, 3, 3), flow="decomposed", returns=("t1", "t2"))
    failure = Failure(case, in_worker(isolated.check, case, settings))
    name = in_worker(isolated.profile, settings).name
    known = bug(case, ("divisor_override",), name, ops=("avg_pool2d",))
    assert in_worker(settling.explain, settings, failure, [known], {}).bug == known.id


@pytest.mark.parametrize(("alone", "is_known"), [("pass", True), ("mismatch", False)])
def test_a_bug_of_a_shared_tensor_must_go_with_its_other_readers(alone, is_known):
    case = chain(node("relu"), node("tanh", 1), samples=noise(3), returns=("t1", "t2"))
    wrong = Verdict("mismatch", stage="run", symptom="values", output=0)
    backend = replace(resolve("qrelax"), name="mine", options={}, build_keys=())

    def attempt(part, *_):
        assert part.graph.ops == ["relu"]
        return replace(wrong, name=alone)

    known = bug(case, ("shared_result",), ops=("relu",))
    explainer = Explainer(Experiments(Settings("mine"), backend, True, attempt, is_probe=True))
    assert (explainer.explain([known], Failure(case, wrong)) is known) == is_known


@pytest.mark.parametrize(("unshared", "is_known"), [("pass", True), ("mismatch", False)])
def test_an_op_that_is_not_quantized_alone_gets_an_input_of_its_own(unshared, is_known):
    layer, beside = node("linear", weight=np.ones((3, 3))), node("tanh").replace(outputs=("t2",))
    case = chain(layer, beside, samples=noise(2, 3), flow="pt2e", returns=("t1", "t2"))
    wrong = Verdict("mismatch", stage="run", symptom="values", output=1)
    backend = replace(resolve("qrelax"), name="mine", options={}, build_keys=())

    def attempt(part, *_):
        if "linear" not in part.graph.ops:
            return Verdict("unsupported")
        is_unshared = [part.graph.uses(x.name) for x in part.graph.inputs] == [1, 1]
        return replace(wrong, name=unshared) if is_unshared else Verdict("pass")

    known = bug(case, ("shared_operand",), ops=("tanh",))
    explainer = Explainer(Experiments(Settings("mine"), backend, True, attempt, is_probe=True))
    assert (explainer.explain([known], Failure(case, wrong)) is known) == is_known


@pytest.mark.parametrize(("guilty", "is_known"), [("tanh", True), ("linear", False)])
def test_a_flow_that_needs_a_layer_shows_a_bug_beside_one_that_passes(guilty, is_known):
    layer = node("linear", weight=np.ones((3, 3)))
    case = chain(layer, node("relu", 1), node("tanh", 2), samples=noise(2, 3), flow="pt2e")
    crash = Verdict("crash", stage="run", symptom="ValueError")
    backend = replace(resolve("qrelax"), name="mine", options={}, build_keys=())

    def attempt(part, *_):
        if "linear" not in part.graph.ops:
            return Verdict("unsupported")
        return crash if guilty in part.graph.ops else Verdict("pass")

    known = bug(case, (), ops=("tanh",), verdict="crash", symptoms=("ValueError",))
    explainer = Explainer(Experiments(Settings("mine"), backend, True, attempt, is_probe=True))
    assert (explainer.explain([known], Failure(case, crash)) is known) == is_known


def wrong_by(error):
    """The verdict on an output of four zeros."""
    zeros = np.zeros(4, np.float32)
    arrays = {"bounds": (zeros, zeros), "got": zeros + np.float32(error)}
    return Verdict("mismatch", stage="run", symptom="values", output=0, **arrays)


def own_bug(name, case):
    """An entry of the converter `mine`, whose case was off by three steps."""
    entry = bug(case, ()).entry.replace(converter="mine")
    return Known(name, entry, case, StoredVerdict.of(case, wrong_by(3)), is_new=False)


@pytest.mark.parametrize(
    ("errors", "is_confirmed"),
    [
        ([3], True),
        ([90, 90], False),
        ([90, 200], True),  # as stray memory does
        ([-90, -200], False),  # which gives no value below the lowest code
    ],
)
def test_a_bug_is_confirmed_on_its_own_case_even_if_that_is_not_accepted(errors, is_confirmed):
    case = chain(node("relu", output=grid()), samples=noise(4), input_grid=grid())
    backend = replace(resolve("qrelax"), name="mine", accepts=lambda node: False)
    verdicts = map(wrong_by, errors)
    experiments = Experiments(Settings("mine"), backend, True, lambda *_: next(verdicts))
    assert Explainer(experiments).is_confirmed(own_bug("bug", case)) == is_confirmed


@pytest.mark.parametrize(
    ("now", "options", "is_known"),
    [
        (wrong_by(3), {}, True),
        (Verdict("pass"), {}, True),
        (wrong_by(90), {}, False),
        (Verdict("crash", stage="run", symptom="ValueError"), {}, False),
        (wrong_by(90), {"route": "second"}, True),  # it was not recorded so
    ],
)
def test_no_bug_covers_for_a_neighbour_whose_case_has_changed(now, options, is_known):
    relu, tanh = (chain(node(op, output=grid()), samples=noise(4)) for op in ("relu", "tanh"))
    bugs = [own_bug("same", relu), own_bug("neighbour", tanh)]
    backend = replace(resolve("qrelax"), name="mine", options={"route": ("first", "second")})

    def attempt(case, *_):
        return now if case == tanh else wrong_by(3)

    explainer = Explainer(Experiments(Settings("mine", options), backend, True, attempt))
    assert bool([*explainer.candidates(bugs, Failure(relu, wrong_by(3)))]) == is_known
    finding = replace(bugs[0], id="finding", is_new=True)
    assert finding in explainer.suspects([*bugs, finding], Failure(relu, wrong_by(3)))


@pytest.mark.parametrize(
    ("limits", "is_known"),
    [
        ({"when": (), "unless": ("int8",)}, False),
        ({"when": ("option route=first",)}, False),
        ({"when": ("unit_axis",)}, True),  # as a reduced case of that very bug may have
    ],
)
def test_a_reduction_does_not_slip_onto_a_bug_that_its_case_cannot_have(limits, is_known):
    signed = grid(dtype="int8")
    case = chain(
        node("relu", output=signed), samples=noise(4), input_grid=signed, flow="decomposed"
    )
    failure = Failure(case.replace(options={"route": "second"}), wrong_by(3))
    backend = Backend(convert=print, name="mine", options={"route": ("first", "second")})
    known = replace(bug(case, ops=("relu",), **limits), is_new=False)

    def attempt(part, settings, _):
        """A ReLU is wrong on int8, and on the first route."""
        route = {"route": "first", **part.options, **settings.options}["route"]
        relus = [traits for op, traits in Features.of(part).nodes if op == "relu"]
        is_wrong = any(route == "first" or "int8" in traits for traits in relus)
        return Verdict("mismatch", "", "run", "values", output=0) if is_wrong else Verdict("pass")

    def is_taken_for_it(experiments):
        reduced = Investigation(failure, experiments).finding().failure
        return bool(known.entry.matching(Features.of(reduced.case), reduced.verdict, "mine"))

    experiments = Experiments(Settings("mine"), backend, True, attempt)
    assert is_taken_for_it(experiments)
    assert is_taken_for_it(slipping.guarded(experiments, failure, [known])) == is_known


@pytest.mark.parametrize("needed", ["first", "second"])
@pytest.mark.parametrize(
    ("elsewhere", "is_fixed", "is_known"),
    [("pass", False, True), ("mismatch", False, False), ("pass", True, True)],
)
def test_a_bug_that_needs_an_option_must_go_with_it(needed, elsewhere, is_fixed, is_known):
    case = chain(node("relu"), samples=noise(4)).replace(options={"route": needed})
    routes = {"route": ("first", "second")}
    backend = replace(resolve("qrelax"), name="mine", options=routes, build_keys=())

    def attempt(part, settings, _):
        is_taken = {**part.options, **settings.options}["route"] == needed
        return replace(wrong_by(3), name="mismatch" if is_taken else elsewhere)

    settings = Settings("mine", case.options if is_fixed else {})
    known = bug(case, (f"option route={needed}",), ops=("relu",))
    explainer = Explainer(Experiments(settings, backend, True, attempt, is_probe=True))
    assert (explainer.explain([known], Failure(case, wrong_by(3))) is known) == is_known


@pytest.mark.parametrize(
    ("recorded", "now", "is_same"),
    [
        (SIGN, SIGN.replace("3", "19").replace("2x", "5x"), True),
        (
            SIGN,
            f"ValueError: Passes failed: line 3: reshape breaks the same scale rule{PLACE}",
            False,
        ),
        (*[f"RuntimeError: execute failed with error 0x10{PLACE}"] * 2, False),
        (*["the process died (SIGSEGV)"] * 2, False),
    ],
)
def test_one_message_is_one_cause_unless_it_says_nothing(recorded, now, is_same):
    assert StoredVerdict(explanation=recorded).has_message(now) == is_same
    assert (merge._origin(recorded) == merge._origin(now) is not None) == is_same


@pytest.mark.parametrize(
    ("op", "crash", "name"),
    [
        ("softmax", Verdict("crash", stage="import"), "unsupported"),
        ("softmax", Verdict("crash", stage="import", died=True), "crash"),
        ("softmax", Verdict("crash", "its log: only rank 2", "run"), "unsupported"),
        ("softmax", Verdict("crash", "its log: internal error", "run"), "crash"),
        ("relu", Verdict("crash", stage="import"), "crash"),
        ("relu", Verdict("crash", "its log: only rank 2", "run"), "crash"),
    ],
)
def test_only_an_exception_on_a_probe_is_a_refusal(op, crash, name, monkeypatch):
    backend = replace(resolve("onnxruntime"), logged_limits=("only rank 2",))
    settings = Settings("onnxruntime")
    monkeypatch.setattr(isolated, "check", lambda *_: crash)
    monkeypatch.setattr(isolated, "is_accepted", lambda x, _: drawing.is_accepted(backend, x))
    case = chain(node(op, **{"dim": 0} if op == "softmax" else {}), samples=noise(3))
    plan = tasks.Plan(settings, backend, drawing.domain_of(backend, settings))
    assert tasks._checked(case, plan).name == name


def test_a_native_case_for_the_onnx_exporter_has_floats_at_its_ends(in_worker):
    case, settings = chain(node("relu"), samples=noise(3)), Settings("onnxruntime")
    assert in_worker(isolated.check, case, settings).name == "unsupported"
    assert in_worker(isolated.check, drawing.with_exportable_ends(case), settings).name == "pass"


def test_a_matcher_with_a_message_takes_no_other_exception(tmp_path):
    case = chain(node("relu"), samples=noise(3))
    fields = {"verdict": "crash", "stage": "lower", "symptoms": ("ValueError",)}
    known = bug(case, (), message="cannot legalize sign", **fields)
    known.entry.save(tmp_path / "entry.json")
    known = replace(known, entry=Entry.load(tmp_path / "entry.json"))
    backend = replace(resolve("qrelax"), name="mine")
    explainer = Explainer(Experiments(Settings("mine"), backend, True))
    failures = [
        Failure(case, Verdict("crash", text, "lower", "ValueError in lower"))
        for text in (SIGN, SIGN.replace("sign", "pow"))
    ]
    assert [explainer.explain([known], x) for x in failures] == [known, failures[1]]
