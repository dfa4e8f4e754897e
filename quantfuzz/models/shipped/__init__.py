"""Judges what the user has converted or run: a file, or a dump of outputs from a device."""
