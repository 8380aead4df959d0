"""Random walks, and the patterns that are left of them when their nodes lose their names."""

from leman.walks.anonymous import anonymize, numbers, pattern_count, patterns
from leman.walks.frequencies import distribution
from leman.walks.sampling import sample
from leman.walks.walker import Walker

__all__ = ["Walker", "anonymize", "distribution", "numbers", "pattern_count", "patterns", "sample"]
