"""Measurements of quality and speed. Run a module with `python -m benchmarks.NAME --help`."""
