"""Runs an ONNX file by its specification's arithmetic, in ops that the oracle has rules for."""
