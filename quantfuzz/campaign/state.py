"""What `--resume` needs: state.json, and the failures that still await their reduction."""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from quantfuzz.campaign.coverage import Coverage, Decks
from quantfuzz.campaign.ledger import Records
from quantfuzz.campaign.tally import Tally
from quantfuzz.generators import jsonfile
from quantfuzz.triage.matcher import Matcher

FORMAT = 1
STATE_FILE = "state.json"
PENDING_FOLDER = "pending"

_FIRST_REVIEW = 4  # the batch before which the first results are looked at
_Folder = Annotated[str, Field(pattern=r"^findings/\w[^/]*$")]  # it will be removed


@dataclass
class Schedule:
    """Which batches have been handed out, and what the next ones are to draw."""

    batches: int = 0
    cases: int = 0  # in those batches
    open: dict[int, int] = field(default_factory=dict)  # the sizes of those that are not back
    review_at: int = _FIRST_REVIEW
    frequent: list[Matcher] = field(default_factory=list)
    decks: Decks | None = None


class State(BaseModel):
    arguments: dict[str, Any] = {}  # of the command
    started: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    seconds: float = 0.0
    harness_errors: int = 0
    schedule: Schedule = Field(default_factory=Schedule)
    tally: Tally = Field(default_factory=Tally)
    coverage: Coverage = Coverage()
    earlier_coverage: Coverage = Coverage()  # from --coverage
    ledger: Records = Field(default_factory=Records)
    pending: dict[int, float] = {}  # a failed case's index, to the CPU time when it was seen
    provisional: list[_Folder] = []  # the folders that show those failures, unreduced

    @staticmethod
    def load(out: Path) -> "State":
        return jsonfile.read(out / STATE_FILE, State, FORMAT)

    def save(self, out: Path) -> None:
        jsonfile.write(out / STATE_FILE, self.model_dump(mode="json"), FORMAT, compact=True)
        # Only now, since the file on disk may have needed them until now.
        needed = {pending_file(out, index) for index in self.pending}
        for file in set((out / PENDING_FOLDER).glob("*")) - needed:
            file.unlink()
        if not needed:
            shutil.rmtree(out / PENDING_FOLDER, ignore_errors=True)


def pending_file(out: Path, index: int) -> Path:
    return out / PENDING_FOLDER / f"{index}.json"
