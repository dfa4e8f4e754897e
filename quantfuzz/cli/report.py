"""The command `quantfuzz report`, which merges runs and writes their report."""

import re
from collections.abc import Sequence
from pathlib import Path

from quantfuzz.core import terminal
from quantfuzz.core.errors import SetupError, Status
from quantfuzz.core.settings import Settings
from quantfuzz.generators import jsonfile
from quantfuzz.report import html, junit, markdown, words
from quantfuzz.report.merge import Merged, merged

_PAGE_FILE = "report.html"
_OURS = re.compile(rb'<title>quantfuzz: |<testsuites name="quantfuzz"|^## quantfuzz: ')


def main(settings: Settings) -> Status:
    results = _read(settings.paths)
    first = settings.paths[0]
    page = settings.html or (first if first.is_dir() else first.parent) / _PAGE_FILE
    forms = {
        "--html": (page, html.write),
        "--junit": (settings.junit, junit.write),
        "--markdown": (settings.markdown, markdown.write),
    }
    taken = {run.file.resolve(): "a run's summary" for run in results.runs}
    for flag, (path, _) in forms.items():
        if path and (use := taken.setdefault(path.resolve(), flag)) != flag:
            raise SetupError(f"{path} is also the file of {use}; choose another {flag}")
        if path and not _may_replace(path):
            raise SetupError(f"{path} is no report of quantfuzz; move it, or choose another {flag}")

    for problem in results.problems:
        terminal.say(str(problem), "yellow" if problem.serious else "dim")
    terminal.say(words.totals(results))
    terminal.say(words.headline(results), "bold")
    for flag, (path, write) in forms.items():
        if path:
            _save(path, write(results), flag)
            terminal.say(f"wrote {path}")
    return Status.OK


def _read(folders: Sequence[Path]) -> Merged:
    for folder in folders:
        if not folder.exists():
            raise SetupError(f"{folder} does not exist; give the --out of a run")
    results = merged(folders)
    if not results.runs:
        raise SetupError(f"no run to report ({results.problems[0]}); give the --out of a run")
    return results


def _may_replace(path: Path) -> bool:
    if not path.is_file() or path.resolve() == Path("/dev/stdout").resolve():
        return True
    with path.open("rb") as file:
        return not (start := file.read(1024)).strip() or bool(_OURS.search(start))


def _save(path: Path, text: str, flag: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_text(text, encoding="utf-8")  # such as /dev/stdout, not to be replaced
        else:
            jsonfile.write_text(path, text)
    except OSError as error:
        raise SetupError(f"cannot write {path} ({error.strerror}); choose another {flag}") from None
