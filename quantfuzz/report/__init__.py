"""Merges run folders, and writes them as HTML, JUnit XML and Markdown."""
