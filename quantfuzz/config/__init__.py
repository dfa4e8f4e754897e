"""Turns flags and pyproject.toml into Settings. It imports nothing slow, so --help is quick."""
