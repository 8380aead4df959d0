"""The public sets that have a name, and where their files are."""

import difflib
import os
import re
from pathlib import Path
from typing import NamedTuple

from leman.errors import LemanError
from leman.io.planetoid import PARTS
from leman.io.wording import quote

HOMES = {
    "tu": "https://www.chrsmrrs.com/graphkerneldatasets",
    "planetoid": "https://github.com/kimiyoung/planetoid/raw/master/data",
    "moleculenet": "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets",
}


class PublicSet(NamedTuple):
    """
    Attributes:
        files: Their names at the family's home. `leman.read` takes the last.
        smiles, targets: In a table of molecules, the positions of those columns.
    """

    family: str
    title: str
    files: tuple[str, ...]
    smiles: int | None = None
    targets: range = range(0)

    @property
    def name(self) -> str:
        return f"{self.family}:{self.title}"


def _tu(title: str) -> PublicSet:
    return PublicSet("tu", title, (f"{title}.zip",))


def _planetoid(title: str) -> PublicSet:
    return PublicSet("planetoid", title, tuple(f"ind.{title.lower()}.{part}" for part in PARTS))


def _molecules(title: str, file: str, smiles: int, first_target: int, targets: int = 1) -> PublicSet:
    return PublicSet("moleculenet", title, (file,), smiles, range(first_target, first_target + targets))


_TU = (
    "AIDS", "BZR", "COLLAB", "COX2", "DD", "DHFR", "ENZYMES", "FRANKENSTEIN", "IMDB-BINARY", "IMDB-MULTI",
    "MUTAG", "Mutagenicity", "NCI1", "NCI109", "PROTEINS", "PROTEINS_full", "PTC_FM", "PTC_FR", "PTC_MM",
    "PTC_MR", "REDDIT-BINARY", "REDDIT-MULTI-5K", "REDDIT-MULTI-12K",
)  # fmt: skip
SETS = (
    *map(_tu, _TU),
    *map(_planetoid, ("Cora", "CiteSeer", "PubMed")),
    _molecules("BACE", "bace.csv", 0, 2),
    _molecules("BBBP", "BBBP.csv", -1, -2),
    _molecules("ClinTox", "clintox.csv.gz", 0, 1, 2),
    _molecules("ESOL", "delaney-processed.csv", -1, -2),
    _molecules("FreeSolv", "SAMPL.csv", 1, 2),
    _molecules("HIV", "HIV.csv", 0, -1),
    _molecules("Lipophilicity", "Lipophilicity.csv", 2, 1),
    _molecules("MUV", "muv.csv.gz", -1, 0, 17),
    _molecules("PCBA", "pcba.csv.gz", -1, 0, 128),
    _molecules("SIDER", "sider.csv.gz", 0, 1, 27),
    _molecules("Tox21", "tox21.csv.gz", -1, 0, 12),
    _molecules("ToxCast", "toxcast_data.csv.gz", 0, 1, 617),
)


def names() -> list[str]:
    """The names that `load` and `fetch` know. Any other TU set can be named as `tu:NAME`, too.

    >>> [name for name in names() if name.startswith("planetoid")]
    ['planetoid:Cora', 'planetoid:CiteSeer', 'planetoid:PubMed']
    """
    return [known.name for known in SETS]


def names_a_set(path: Path) -> bool:
    """Whether a command's DATA is `family:title`. Whatever exists under that name is a path."""
    family, colon, _ = str(path).partition(":")
    return bool(colon) and family.casefold() in HOMES and not os.path.lexists(path)


def find(name: str) -> PublicSet:
    """The set of this name, in any letter case, with or without its family."""
    for known in SETS:
        if name.casefold() in (known.name.casefold(), known.title.casefold()):
            return known
    # The TU collection has over a hundred sets, and grows. The name becomes that of a file.
    if unlisted := re.fullmatch(r"(?i:tu):(\w[\w.+-]{0,99})", name, re.ASCII):
        return _tu(unlisted[1])
    raise LemanError(f"there is no public set {quote(name)}. {suggestion(name)}")


def suggestion(name: str) -> str:
    """A sentence that names the sets with a similar title, or else those to choose from."""
    family, _, title = name.casefold().rpartition(":")
    by_title = {known.title.casefold(): known.name for known in SETS}
    close = difflib.get_close_matches(title, by_title)
    close += [
        other for other in by_title if len(title) > 2 and other.startswith(title) and other not in close
    ]
    if close:
        return f"Did you mean {' or '.join(by_title[other] for other in close)}?"
    choices = [known.name for known in SETS if known.family == family] or names()
    return f"Choose from {', '.join(choices)}."
