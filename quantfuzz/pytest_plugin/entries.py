"""The user's corpus, as one test for each entry."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from quantfuzz.errors import SetupError
from quantfuzz.pytest_plugin.project import Project, fail

if TYPE_CHECKING:
    from quantfuzz.campaign.pool import Pool

# As in corpus.py, which takes a second to import. Collection opens no file, so that a damaged
# entry fails only its own test.
_FILES = ("entry.json", "case.json")


def parameters(config: pytest.Config) -> list[Any]:
    try:
        folders = _folders(config)
    except (SetupError, OSError):  # an error in collection would stop unrelated tests too
        return [pytest.param(None, id="settings")]
    if not folders:
        names = ", ".join(map(str, Project.of(config).args.corpus))
        reason = f"the corpus ({names}) has no entries yet; quantfuzz accept adds one"
        return [pytest.param(None, id="empty", marks=pytest.mark.skip(reason=reason))]
    return [pytest.param(folder, id=folder.name) for folder in folders]


def _folders(config: pytest.Config) -> list[Path]:
    start, folders = config.invocation_params.dir, set[Path]()
    for corpus in Project.of(config).args.corpus:
        if (top := start / corpus).is_file():
            raise SetupError(f"the corpus {corpus} is not a folder; check the path")
        folders |= {corpus / x.parent.relative_to(top) for name in _FILES for x in top.rglob(name)}
    return sorted(folders)


def replay(config: pytest.Config, folder: Path | None, pool: "Pool") -> None:
    from quantfuzz import replaying

    if folder is None:
        _folders(config)  # raises what it raised in collection
        raise SetupError("the settings changed during this session; run pytest again")
    item = replaying.Item.of_folder(folder)
    result = replaying.replay(item, Project.of(config).args, pool)
    if result.kind in ("skipped", "inconclusive"):
        pytest.skip(result.text)
    if result.kind != "as expected":
        fail(f"{folder}: {result.text}\n{result.details}".rstrip())
    if result.still_open and item.entry:
        pytest.xfail(item.entry.title)
