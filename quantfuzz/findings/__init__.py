"""Findings and corpus entries as data and files, with their matchers and reproducers."""
