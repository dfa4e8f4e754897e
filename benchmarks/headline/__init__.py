"""The measurements behind `benchmarks/measure.py`. Each module gives one table."""
