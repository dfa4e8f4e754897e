"""Bundles: cases that are compiled on one machine, and run on another."""
