"""Timings and accuracy beside peers. `python -m benchmarks --help` lists them."""
