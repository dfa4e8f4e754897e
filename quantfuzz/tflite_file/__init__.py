"""Reads a LiteRT file as a PyTorch module, which computes what the file's operators define."""
