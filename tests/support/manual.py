"""The files that the manual tells a user to write."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def write_files(page, folder):
    """Each block of the page whose first line is a comment with a file's name."""
    text = (ROOT / "docs" / page).read_text()
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", text, re.S):
        (folder / name).write_text(content)
