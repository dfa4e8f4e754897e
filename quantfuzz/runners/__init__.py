"""Runners: other Pythons, here or on other machines, that load and run converted files."""
