"""Checks a user's model, layer by layer."""
