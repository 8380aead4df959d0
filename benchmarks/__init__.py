"""Leman beside its peers. `python -m benchmarks` runs every suite and rewrites docs/benchmarks.md."""
