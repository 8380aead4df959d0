"""The Numba back end. Each function takes and returns what its namesake in `ops.reference` does."""
