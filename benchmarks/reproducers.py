"""The length of the corpus's reproducers. Exits 1 if the median is over 20 lines.

    python benchmarks/reproducers.py [--write] [ENTRY...]

`--write` first makes each open entry's verdict.json, repro.py and report.md again from its case.
An entry that does not fail on this machine keeps the files that it has.
"""

import sys
from argparse import ArgumentParser
from statistics import median

from quantfuzz.backends import built_in, default
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings import corpus, repro, writeup
from quantfuzz.findings.corpus import Stored
from quantfuzz.findings.folder import REPORT_FILE, REPRO_FILE, VERDICT_FILE
from quantfuzz.findings.stored_verdict import StoredVerdict
from quantfuzz.findings.traits import Features
from quantfuzz.generators.case import Case
from quantfuzz.triage import isolated
from quantfuzz.triage.experiments import Experiments
from quantfuzz.triage.reduce import Reducer
from quantfuzz.workers.pool import Pool

_MOST_LINES = 20


def rewrite(stored: Stored) -> str:
    entry, case = stored.entry, stored.case()
    settings = Settings(entry.converter or default(), {}, entry.target, entry.tolerance, 120)
    backend = isolated.profile(settings)
    experiments = Experiments(settings, backend, bool(entry.converter))
    experiments.is_probe = not experiments.accepts(case)
    verdict = experiments.judge(case)
    if verdict is None or not verdict.is_finding:
        return "left as it is"

    def judge(smaller: Case) -> Verdict | None:
        """A smaller case must still be this entry's bug."""
        now = experiments.judge(smaller)
        return now if now and entry.matching(Features.of(smaller, now), now, backend.name) else None

    (reducer := Reducer(case, verdict, judge)).reduce({})
    reducer.polish()
    shown = Reducer(reducer.case, reducer.verdict, experiments.judge).shortest()
    script = repro.write(entry, shown, settings, backend)
    StoredVerdict.of(case, verdict).save(stored.folder / VERDICT_FILE)
    (stored.folder / REPRO_FILE).write_text(script)
    (stored.folder / REPORT_FILE).write_text(writeup.write(entry, verdict, script))
    return f"{verdict.name}, {verdict.symptom}{', of the exporter' * verdict.blames_exporter}"


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ENTRY")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    bugs = [x for x in corpus.read(corpus.BUNDLED) if x.entry.status == "open"]
    chosen = [x for x in bugs if args.write and x.folder.name in (args.names or [x.folder.name])]
    with Pool(Settings.jobs, isolated.modules_for(*built_in())) as pool:
        for stored, future in [(stored, pool.submit(rewrite, stored)) for stored in chosen]:
            print(f"{stored.folder.name}: {future.result()}", flush=True)
    lines = [len((x.folder / REPRO_FILE).read_text().splitlines()) for x in bugs]
    print(f"{len(lines)} reproducers: median {median(lines):g} lines, {min(lines)} to {max(lines)}")
    return int(median(lines) > _MOST_LINES)


if __name__ == "__main__":
    sys.exit(main())
