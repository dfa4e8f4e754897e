"""A bug with its reproducer, and the folder that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from quantfuzz import environment
from quantfuzz.corpus import CASE_FILE, FINDING_FILE, REPORT_FILE, REPRO_FILE, VERDICT_FILE, Entry
from quantfuzz.generators import jsonfile
from quantfuzz.loading import Profile
from quantfuzz.settings import Settings
from quantfuzz.triage import blame, report, repro
from quantfuzz.triage.failure import Failure
from quantfuzz.triage.matcher import Matcher
from quantfuzz.triage.stored_verdict import StoredVerdict
from quantfuzz.triage.traits import Features

_EFFECTS = {
    "values": "wrong values",
    "one-step": "values one step off",
    "shape": "a wrong shape",
    "dtype": "a wrong dtype",
    "count": "a wrong number of outputs",
    "type": "a result that is no list of arrays",
}


@dataclass(frozen=True)
class Finding:
    entry: Entry  # what `accept` puts in a corpus
    failure: Failure
    features: Features
    texts: Mapping[str, str]  # repro.py and report.md
    stored_verdict: StoredVerdict

    @staticmethod
    def of(
        failure: Failure,
        shown: Failure,
        matcher: Matcher,
        component: str,
        notes: tuple[str, ...],
        settings: Settings,
        profile: Profile,
    ) -> "Finding":
        """`shown` is the same failure on as few inputs as can be, for repro.py."""
        package = blame.PACKAGES.get(component)
        version = package and environment.version(package)
        entry = Entry(
            title=_title(matcher),
            component=component,
            converter=profile.name if failure.needs_converter else None,
            converter_version=profile.declared.version if failure.needs_converter else None,
            tolerance=settings.tolerance,
            target=failure.verdict.target if failure.needs_converter else "cpu",
            versions={package: f">={version.partition('+')[0]}"} if package and version else {},
            notes=notes,
            matchers=(matcher,),
        )
        script = repro.write(shown, settings)
        texts = {REPRO_FILE: script, REPORT_FILE: report.write(entry, failure.verdict, script)}
        case, verdict = failure.case, failure.verdict
        return Finding(
            entry, failure, Features.of(case, verdict), texts, StoredVerdict.of(case, verdict)
        )

    def write(self, folder: Path) -> None:
        """Each file is whole or absent, and a folder that has its finding.json has the rest."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / FINDING_FILE).unlink(missing_ok=True)  # an earlier run's
        self.failure.case.save(folder / CASE_FILE)
        self.stored_verdict.save(folder / VERDICT_FILE)
        for name, text in self.texts.items():
            jsonfile.write_text(folder / name, text)
        self.entry.save(folder / FINDING_FILE)


def _title(matcher: Matcher) -> str:
    symptom = matcher.symptoms[0]
    effect = _EFFECTS.get(symptom, f"{symptom.partition(' in ')[0]} in stage {matcher.stage}")
    plain = [
        trait for trait in matcher.when if trait != "float_input" or "quantize" not in matcher.ops
    ]
    conditions = f" with {', '.join(plain)}" if plain else ""
    flows = "".join(f" ({flow})" for flow in matcher.flows)
    return f"{' then '.join(matcher.ops) or 'any op'}{conditions}{flows}: {effect}"
