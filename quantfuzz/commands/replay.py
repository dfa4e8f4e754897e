"""quantfuzz replay"""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from quantfuzz import explain, terminal
from quantfuzz.campaign.pool import Pool
from quantfuzz.commands import Status
from quantfuzz.config import DEFAULT_CORPUS
from quantfuzz.corpus import CASE_FILE, ENTRY_FILE, FINDING_FILE
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case
from quantfuzz.replaying import Item, replay


def main(args: Namespace) -> Status:
    own_corpus = not args.paths and "corpus" in args.configured
    paths = args.paths or args.corpus or ([] if own_corpus else [Path(DEFAULT_CORPUS)])
    items = [item for path in paths for item in _items(path, may_be_empty=own_corpus)]
    if not items:
        terminal.say("the corpus has no entries yet; quantfuzz accept adds one")
        return Status.OK
    for item in items:
        item.converter(args)  # so that bad usage is told before the work
    results: Counter[str] = Counter()
    with Pool(1) as pool:
        for item in items:
            result = replay(item, args, pool)
            results[result.kind] += 1
            terminal.say(
                f"{item.path}: {result.text}", "red" if result.kind == "unexpected" else ""
            )
            if result.details:
                terminal.say(explain.indented(result.details))
    if len(items) > 1:
        terminal.say(", ".join(f"{count} {kind}" for kind, count in results.items()), "bold")
    if results["harness error"]:
        return Status.HARNESS_ERROR
    if results["unexpected"]:
        return Status.FINDING
    if not results["as expected"]:
        raise SetupError("no case was conclusive; see the reasons above")
    return Status.OK


def _items(path: Path, may_be_empty: bool) -> list[Item]:
    if not path.exists():
        raise SetupError(f"{path} does not exist; give a case file, a finding's folder or a corpus")
    if not path.is_dir():
        return [Item(path, Case.load(path))]
    names = (CASE_FILE, ENTRY_FILE, FINDING_FILE)
    folders = sorted({file.parent for name in names for file in path.rglob(name)})
    if not (folders or may_be_empty):
        raise SetupError(f"{path} holds no {CASE_FILE}; give a finding's folder or a corpus")
    return [Item.of_folder(folder) for folder in folders]
