"""The run halves. Each imports only numpy and its vendor's runtime, and works on Python 3.9."""

from pathlib import Path


def runtime(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.py")
