import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from leman import read
from leman.io import edge_list
from leman.io.arrow import first_rows
from leman.io.numbering import factorize_many
from tests.io.content import edges


def check(chunks):
    codes, distinct = factorize_many(pa.chunked_array(chunks, pa.string()))
    cells = [cell for chunk in chunks for cell in chunk.to_pylist()]
    assert distinct.to_pylist() == list(dict.fromkeys(cells))
    assert np.array_equal(first_rows(codes), np.unique(codes, return_index=True)[1])
    assert distinct.take(codes).to_pylist() == cells


@given(st.lists(st.lists(st.text("a\0é", max_size=20), max_size=30), max_size=4))
def test_any_text_in_any_chunks(chunks):
    check([pa.array(["cut off", *chunk, *chunk], pa.string())[1:] for chunk in chunks])


def test_a_table_that_grows_and_whose_tags_collide():
    check([pa.array(np.random.default_rng(0).integers(10**6, size=400_000)).cast(pa.string())])


def test_long_lists_read_as_short_ones(write, monkeypatch):
    path = write("e.csv", "source,target\nb,a\n01,b\na,1\n")
    short = read(path)
    monkeypatch.setattr(edge_list, "_ROWS_FOR_KERNEL", 0)
    assert (read(path).ids.tolist(), edges(read(path))) == (short.ids.tolist(), edges(short))


def test_a_header_alone_is_quoted(write):
    assert edges(read(write("e.csv", '"source","target"\na, b\n'))) == [("a", "b")]
    assert edges(read(write("e.csv", '"source","target"\n"a\nb",c\n'))) == [("a\nb", "c")]
