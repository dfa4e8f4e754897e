"""quantfuzz accept"""

from argparse import Namespace
from pathlib import Path

from quantfuzz import corpus, terminal
from quantfuzz.commands import Status
from quantfuzz.corpus import CASE_FILE, ENTRY_FILE, FINDING_FILE, Entry
from quantfuzz.errors import SetupError
from quantfuzz.generators.case import Case


def main(args: Namespace) -> Status:
    source: Path = args.finding if args.finding.is_dir() else args.finding.parent
    if not (args.finding.exists() and (source / FINDING_FILE).is_file()):
        raise SetupError(f"{args.finding} is no finding; give a folder under a run's findings/")
    entry = Entry.load(source / FINDING_FILE)
    Case.load(source / CASE_FILE)
    folder = args.corpus / (args.same_as or source.resolve().name)
    if args.same_as:
        Entry.load(folder / ENTRY_FILE).with_matchers(entry.matchers).save(folder / ENTRY_FILE)
        terminal.say(f"{folder} now matches this finding too")
    elif (folder / ENTRY_FILE).exists():
        _accept_again(entry, folder)
    else:
        corpus.copy_files(source, entry, folder, ENTRY_FILE)
        runs = "runs" if args.configured.get("corpus") else f"runs with --corpus {args.corpus}"
        terminal.say(f"accepted as {folder}; {runs} now know it")
    return Status.OK


def _accept_again(entry: Entry, folder: Path) -> None:
    stored = Entry.load(folder / ENTRY_FILE)
    if stored.status == "open":
        terminal.say(f"{folder} is already in the corpus, and is left as it is")
    else:  # or the bug that came back would stay new for good
        stored.with_matchers(entry.matchers).replace(status="open").save(folder / ENTRY_FILE)
        terminal.say(f"{folder} was marked as fixed, and is now open again")
