"""Runs functions under time and memory limits: in a sandbox, a pool or a Dask cluster."""
