"""Arithmetic that differs from PyTorch's in legal ways. See controls.py."""
