"""All that calls RDKit. Worker processes import it, so it stands on NumPy alone.

Its modules raise a `LemanError` when they are imported without RDKit.
"""
