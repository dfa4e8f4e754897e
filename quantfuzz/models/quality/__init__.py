"""Compares a quantized model with its float model: what quantizing costs, and if it is wrong."""
