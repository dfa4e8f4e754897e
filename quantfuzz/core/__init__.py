"""The types that all layers share: verdicts, stages, jobs, settings and errors. No torch."""
