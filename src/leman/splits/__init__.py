"""Who is held out: nodes, graphs or links."""

from leman.splits.links import HeldOut, LinkSplit, random_links
from leman.splits.rows import Split, from_column, from_file, labelled_rows, random, usable_rows
from leman.splits.scaffolds import scaffold, scaffolds

__all__ = [
    "HeldOut",
    "LinkSplit",
    "Split",
    "from_column",
    "from_file",
    "labelled_rows",
    "random",
    "random_links",
    "scaffold",
    "scaffolds",
    "usable_rows",
]
