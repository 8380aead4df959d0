"""Errors that a user can mend. The command line prints their message and exits with status 2."""


class LemanError(ValueError):
    """Bad data or a bad option. The message names the place, the cause and, if there is one, the way out."""


class IndexRangeError(LemanError, IndexError):
    """A node index lies outside its graph."""
