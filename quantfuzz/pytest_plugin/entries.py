"""The user's corpus, as one test for each entry."""

from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from quantfuzz.core.errors import SetupError
from quantfuzz.findings.folder import CASE_FILE, ENTRY_FILE, folders_with
from quantfuzz.pytest_plugin.project import Project, fail

if TYPE_CHECKING:
    from quantfuzz.workers.pool import Pool


def parameters(config: pytest.Config) -> list[Any]:
    try:
        folders = _folders(config)
    except (SetupError, OSError):  # an error in collection would stop unrelated tests too
        return [pytest.param(None, id="settings")]
    if not folders:
        names = ", ".join(map(str, Project.of(config).settings.corpus))
        reason = f"the corpus ({names}) has no entries yet; quantfuzz accept adds one"
        return [pytest.param(None, id="empty", marks=pytest.mark.skip(reason=reason))]
    return [pytest.param(folder, id=folder.name) for folder in folders]


def _folders(config: pytest.Config) -> list[Path]:
    """This opens no file, so that a damaged entry fails only its own test."""
    with chdir(config.invocation_params.dir):
        corpora = filter(Path.exists, Project.of(config).settings.corpus)
        return sorted(
            {x for corpus in corpora for x in folders_with((ENTRY_FILE, CASE_FILE), corpus)}
        )


def replay(config: pytest.Config, folder: Path | None, pool: "Pool") -> None:
    from quantfuzz.replay import Item, replay

    if folder is None:
        _folders(config)  # raises what it raised in collection
        raise SetupError("the settings changed during this session; run pytest again")
    item = Item.of_folder(folder)
    result = pool.submit(replay, item, Project.of(config).settings).result()
    if result.kind in ("skipped", "inconclusive"):
        pytest.skip(result.text)
    if result.kind != "as expected":
        fail(f"{folder}: {result.text}\n{result.details}".rstrip())
    if result.still_open and item.entry:
        pytest.xfail(item.entry.title)
