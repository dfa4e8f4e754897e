import os
import subprocess
import sys

import pytest
from manual import ROOT, write_files


class UserProject:
    """The manual's project, with real pytest runs in it."""

    def __init__(self, folder):
        self.folder = folder
        write_files("start.md", folder)

    def settings(self, text):
        """The converters of tests/support are then modules that only pytest finds."""
        search = f'[tool.pytest.ini_options]\npythonpath = ["{ROOT / "tests/support"}"]\n'
        (self.folder / "pyproject.toml").write_text(f"{search}[tool.quantfuzz]\n{text}")

    def start(self, *args, cwd="."):
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *args],
            cwd=self.folder / cwd,
            env={**os.environ, "COLUMNS": "400", "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def pytest(self, *args, cwd="."):
        """Its status and its output."""
        process = self.start(*args, cwd=cwd)
        output = process.communicate(timeout=600)[0]
        return process.returncode, output

    def files(self):
        return sorted(self.folder.rglob("*"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])  # a command adds the project's folder
    return UserProject(tmp_path)
