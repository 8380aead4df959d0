"""Ids that are unique only within a scope: one side of a bipartite graph, or one graph of a set.

While tables are matched, such an id is one text, made of its scope, a NUL, which no text file holds, and
the id as typed. `quote` shows it as 'user: 7'.
"""

from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from leman.io.arrow import from_text

Text: TypeAlias = pa.Array | pa.ChunkedArray


def scoped(scopes: Text | str, ids: Text) -> Text:
    """An empty id stays empty, so that it is still found out."""
    [mark] = from_text(["\0"])
    scopes = from_text([scopes])[0] if isinstance(scopes, str) else scopes
    return pc.if_else(
        pc.binary_length(ids).cast(pa.bool_()), pc.binary_join_element_wise(scopes, ids, mark), ids
    )


def unscoped(keys: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The scopes, and the ids as typed."""
    parts = pc.extract_regex(keys, r"(?s)(?P<scope>[^\x00]*)\x00(?P<id>.*)")
    return parts.field("scope"), parts.field("id")
