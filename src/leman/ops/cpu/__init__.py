"""The Numba back end. Each function does on NumPy arrays what its namesake in `ops.reference` does."""
