"""quantfuzz bundle"""

import inspect
import secrets
import shlex
from argparse import Namespace
from collections import Counter
from pathlib import Path

from quantfuzz import explain, terminal
from quantfuzz.bundles import packing, run
from quantfuzz.bundles.manifest import CONVERTERS, Manifest
from quantfuzz.campaign import tasks
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands import Status
from quantfuzz.commands.fuzzing import scope_from
from quantfuzz.commands.options import settings_from
from quantfuzz.errors import SetupError
from quantfuzz.generators import jsonfile
from quantfuzz.settings import DEFAULT_CONVERTER
from quantfuzz.verdict import OF_THE_CONVERTER

_CASES_BETWEEN_LINES = 5 * tasks.BATCH_SIZE  # about half a minute


def main(args: Namespace) -> Status:
    bundle, converter = args.bundle, args.converter or DEFAULT_CONVERTER
    if converter not in CONVERTERS:
        raise SetupError(f"a bundle cannot hold {converter!r}; choose from {', '.join(CONVERTERS)}")
    if bundle.exists() and (not bundle.is_dir() or any(bundle.iterdir())):
        raise SetupError(f"{bundle} is in use; give a new or empty folder")
    settings, scope = settings_from(args, converter, target="cuda"), scope_from(args)
    seed = secrets.randbelow(10**9) if args.seed is None else args.seed
    with Pool(args.jobs) as pool:
        _, domain = pool.submit(tasks.prepare, settings, scope).result()
        manifest = pool.submit(packing.empty_manifest, settings, seed).result()
        terminal.say(f"bundling {converter} for {settings.target} with seed {seed}")
        bundle.mkdir(parents=True, exist_ok=True)
        jsonfile.write_text(bundle / "run.py", inspect.getsource(run))
        indices, size = range(args.cases), tasks.BATCH_SIZE
        batches = [
            pool.submit(packing.pack, settings, domain, seed, indices[at : at + size], bundle)
            for at in indices[::size]
        ]
        checks: Counter[str] = Counter()
        for batch in batches:
            for packed, verdict in batch.result():
                manifest = manifest.replace(cases=(*manifest.cases, packed))
                checks.update([verdict.explanation] * (verdict.name == "compiled"))
                if verdict.name == "harness-error":
                    terminal.say(f"harness error. Please report {packed.folder(bundle)}", "magenta")
                    terminal.say(explain.indented(explain.excerpt(verdict.explanation, True)))
            manifest.save(bundle)  # so that one that is stopped early can be used
            if len(manifest.cases) % _CASES_BETWEEN_LINES == 0:
                terminal.say(f"{len(manifest.cases)} of {args.cases} cases")
    for text, _ in checks.most_common(1):
        terminal.say(text)
    return _conclude(manifest, bundle)


def _conclude(manifest: Manifest, bundle: Path) -> Status:
    left_out = Counter(packed.verdict for packed in manifest.cases if not packed.digest)
    built, path = len(manifest.cases) - left_out.total(), shlex.quote(str(bundle))
    counts = "".join(f", {count} {name}" for name, count in left_out.most_common())
    terminal.say(f"{len(manifest.cases)} cases: {built} built{counts}", "bold")
    if any(name in OF_THE_CONVERTER for name in left_out):
        terminal.say("judge turns the failures to build into findings")
    if built:
        terminal.say(f"on the other machine: python {shlex.quote(str(bundle / 'run.py'))}")
        terminal.say(f"then, with its outputs/ back here: quantfuzz judge {path}")
    if left_out["harness-error"]:
        return Status.HARNESS_ERROR
    if not built:
        raise SetupError(f"no case was built; quantfuzz judge {path} says why")
    return Status.OK
