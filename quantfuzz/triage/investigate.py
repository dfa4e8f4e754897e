"""Reduces a failure, and finds out what it depends on."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from quantfuzz.converters import BUILT_IN
from quantfuzz.converters.target_names import CPU, RUNNING
from quantfuzz.generators import evaluate
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import why_no_engine
from quantfuzz.generators.flows import ENGINES
from quantfuzz.job import ONNX_EXPORT
from quantfuzz.loading import Profile
from quantfuzz.settings import Settings
from quantfuzz.stages import TIMEOUT
from quantfuzz.triage import blame, cuts, edits, rechecks, traits
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.finding import Finding
from quantfuzz.triage.matcher import MAX_MATCHED_NODES, Matcher
from quantfuzz.triage.rechecks import STOCK
from quantfuzz.triage.reduce import Reducer
from quantfuzz.verdict import OF_THE_CONVERTER, Verdict

_HASTE = 6  # a hang is reduced under this fraction of the time limit, and then confirmed
_TRIES = 3  # before a failure is said not to repeat

Check = Callable[[Case, Settings, bool], Verdict]  # the flag says whether to run the converter


class Investigation:
    def __init__(
        self, failure: Failure, settings: Settings, profile: Profile, check: Check
    ) -> None:
        self._settings, self._profile, self._check = settings, profile, check
        self._converts = failure.needs_converter
        self._reducer = Reducer(failure.case, failure.verdict, self._judge)
        self._drawn = {k: v for k, v in profile.variants.items() if k not in settings.options}
        self._seen_on, self._seen_under = settings.target, rechecks.build_of(failure.case, settings)
        self.is_reduced = False

    def finding(self, *notes: str) -> Finding:
        reducer = self._reducer
        on_cpu = self._prefer_cpu()
        original, hung = self._failure, reducer.verdict.symptom == TIMEOUT
        settings = self._settings
        self._settings = replace(settings, timeout=settings.timeout / (_HASTE if hung else 1))
        if obstacle := self._why_not_reducible():
            self._settings = settings
            return self._unreduced(on_cpu, *notes, obstacle)
        reducer.reduce(self._drawn)
        reduced_on_cpu = self._prefer_cpu()
        component = blame.component(reducer.case, reducer.verdict, self._profile, self._ask)
        flows, engines = self._flows(), self._engines()
        self._restore_default_options()
        self._settings = replace(self._settings, timeout=settings.timeout)
        if hung and not reducer.fails_alike(reducer.case):
            reducer.case, reducer.verdict, self._settings = (
                original.case,
                original.verdict,
                settings,
            )
            return self._unreduced(on_cpu, *notes, "No smaller case is slow enough.")
        stock_shows_it = self._shows_under_stock()
        if stock_shows_it is False:
            component = blame.of_one_build(component, self._profile)
        matcher = _matcher(self._failure, component, self._settings, self._profile)
        matcher = matcher.replace(flows=flows, engines=engines)
        if reducer.needs_no_op:
            matcher = matcher.replace(ops=())
        notes += (*_notes(matcher), *self._where(reduced_on_cpu, stock_shows_it))
        shown, self.is_reduced = self._on_one_input(), True
        return Finding.of(
            self._failure, shown, matcher, component, notes, self._settings, self._profile
        )

    def _prefer_cpu(self) -> Verdict | None:
        """Go on with the CPU if it fails alike. Otherwise its verdict."""
        settings, reducer = self._settings, self._reducer
        if settings.target == CPU or not self._converts:
            return None
        self._settings = replace(settings, target=CPU)
        verdict = self._judge(reducer.case)
        if verdict and reducer.is_alike(verdict, any_size=True):
            reducer.verdict = verdict
            return None
        self._settings = settings
        return verdict

    def _why_not_reducible(self) -> str | None:
        """A failure from a bundle may need a device that only another machine has."""
        for _ in range(_TRIES):
            verdict = self._judge(self._reducer.case)
            if verdict and self._reducer.is_alike(verdict):
                return None
            if verdict and verdict.name == "compiled" and self._reducer.verdict.stage in RUNNING:
                return "It is not reduced, as this machine cannot run it."
        return f"It did not repeat in {_TRIES} tries, and is not reduced."

    def _unreduced(self, on_cpu: Verdict | None, *notes: str) -> Finding:
        # If its own build does not show it again, the stock build's silence says nothing.
        notes += tuple(self._where(on_cpu, self._shows_under_stock() or None))
        differs = on_cpu is not None and not on_cpu.is_finding
        return _as_it_is(self._failure, self._settings, self._profile, notes, differs)

    def _shows_under_stock(self) -> bool | None:
        reducer, settings = self._reducer, self._settings
        if not (self._converts and "build" in self._profile.variants):
            return None
        if rechecks.build_of(reducer.case, settings) == STOCK:
            return True
        stock = replace(settings, options={**settings.options, "build": STOCK})
        return reducer.is_alike(self._check(reducer.case, stock, True), any_size=True)

    def _where(self, on_cpu: Verdict | None, stock_shows_it: bool | None) -> Iterator[str]:
        if self._converts and self._seen_on != CPU:
            moved = self._settings.target == CPU
            seen_on = self._seen_on
            yield rechecks.cpu_agrees(seen_on) if moved else rechecks.cpu_differs(seen_on, on_cpu)
        if self._converts and "build" in self._profile.variants:
            yield rechecks.build_note(self._seen_under, stock_shows_it)

    @property
    def _failure(self) -> Failure:
        return Failure(self._reducer.case, self._reducer.verdict)

    def _judge(self, case: Case) -> Verdict | None:
        if self._converts and not self._profile.covers(case):
            return None
        try:
            return self._check(case, self._settings, self._converts)
        except evaluate.InvalidGraphError:
            return None

    def _ask(self, converter: str, options: dict[str, str]) -> Verdict:
        reducer = self._reducer
        if converter == self._profile.name and options.items() <= reducer.case.options.items():
            return reducer.verdict
        settings = replace(self._settings, converter=converter, options={})
        return self._check(reducer.case.replace(options=options), settings, True)

    def _flows(self) -> tuple[str, ...]:
        """A bug that shows in both explicit flows is taken to show in any."""
        case = self._reducer.case
        if case.flow != "native":
            return (case.flow,)
        other = edits.with_flow("decomposed")(case)
        return () if other != case and self._reducer.fails_alike(other) else ("native",)

    def _engines(self) -> tuple[str, ...]:
        case = self._reducer.case
        if self._converts:
            return () if case.engine == "x86" else (case.engine,)
        present = [engine for engine in ENGINES if not why_no_engine(engine)]
        failing = [
            e
            for e in present
            if e == case.engine or self._reducer.fails_alike(case.replace(engine=e))
        ]
        return () if failing == present else tuple(failing)

    def _restore_default_options(self) -> None:
        """Such as the stock build, in place of the quick one that reducing used."""
        reducer = self._reducer
        for key in self._drawn:
            case = edits.with_option(key, None)(reducer.case)
            if verdict := reducer.fails_alike(case) if self._converts else reducer.verdict:
                reducer.case, reducer.verdict = case, verdict

    def _on_one_input(self) -> Failure:
        """For repro.py. A failure that needs earlier calls keeps them."""
        case, verdict = self._reducer.case, self._reducer.verdict
        if verdict.symptom != TIMEOUT:
            repeats = verdict.sample % 3 + 1 if case.graph.batch else 1  # batch sizes take turns
            single = cuts.keep_samples(case, [verdict.sample] * repeats)
            if alike := self._reducer.fails_alike(single, any_size=True):
                return Failure(single, alike)
        return self._failure


def unreduced(failure: Failure, settings: Settings, profile: Profile, note: str) -> Finding:
    """For a failure that there was no time or no worker to check again."""
    notes = [note]
    if failure.needs_converter and settings.target != CPU:
        notes.append(rechecks.cpu_differs(settings.target, None))
    if failure.needs_converter and "build" in profile.variants:
        notes.append(rechecks.build_note(rechecks.build_of(failure.case, settings), None))
    return _as_it_is(failure, settings, profile, tuple(notes), False)


def _as_it_is(
    failure: Failure,
    settings: Settings,
    profile: Profile,
    notes: tuple[str, ...],
    cpu_is_right: bool,
) -> Finding:
    component = blame.by_stage(failure.verdict, profile)
    if cpu_is_right:
        component = blame.of_one_build(component, profile)
    matcher = _matcher(failure, component, settings, profile).replace(flows=(failure.case.flow,))
    return Finding.of(failure, failure, matcher, component, notes, settings, profile)


def _matcher(failure: Failure, component: str, settings: Settings, profile: Profile) -> Matcher:
    case, verdict = failure.case, failure.verdict
    shapes, nodes = evaluate.shapes(case.graph), case.graph.nodes
    if verdict.output is not None and verdict.output < len(case.graph.outputs):
        nodes = tuple(case.graph.nodes_behind(verdict.output))
    nodes = nodes[-MAX_MATCHED_NODES:]
    needed = set(traits.case_traits(case, verdict))
    needed -= {f"option {key}={value}" for key, value in settings.options.items()}
    for node in nodes:
        needed.update(traits.node_traits(case, node, shapes))
    converters: tuple[str, ...] = (profile.name,) if verdict.name in OF_THE_CONVERTER else ()
    if verdict.stage == ONNX_EXPORT:  # any converter can ask for that file
        converters = ()
    elif component == blame.ONNX_EXPORTER:
        converters = tuple(name for name, built_in in BUILT_IN.items() if built_in.uses_onnx)
    return Matcher.model_validate(
        {
            "converters": converters,
            "verdict": verdict.name,
            "stage": verdict.stage,
            "symptoms": [verdict.symptom],
            "ops": [node.op for node in nodes],
            "when": sorted(needed),
        }
    )


def _notes(matcher: Matcher) -> Iterator[str]:
    for trait in matcher.when:
        if trait == "option build=fused":
            yield "It appears only with fusion."
        elif trait.startswith("option "):
            yield f"It appears only with the {trait}."
        elif trait.startswith("roundtrip="):
            yield f"It appears only after the round-trip {trait.partition('=')[2]}."
    if matcher.engines:
        yield f"It appears on the engines {', '.join(matcher.engines)}."
