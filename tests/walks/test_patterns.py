from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman import walks
from leman.errors import LemanError, LimitError


def ranks_of(walk):
    seen = {}
    return [-1 if node == -1 else seen.setdefault(node, len(seen) + 1) for node in walk]


def moves(walk):
    return all(a != b for a, b in pairwise(walk))


def matrices(nodes, longest):
    return st.integers(1, longest).flatmap(
        lambda length: st.lists(st.lists(nodes, min_size=length, max_size=length), min_size=1, max_size=6)
    )


@pytest.mark.parametrize("length", range(1, 7))
def test_patterns_are_those_of_all_sequences_in_order(length):
    sequences = list(product(range(length), repeat=length))
    expected = sorted({tuple(ranks_of(walk)) for walk in sequences if moves(walk)})
    assert list(map(tuple, walks.patterns(length).tolist())) == expected
    assert walks.pattern_count(length) == len(expected)
    rows = {pattern: row for row, pattern in enumerate(expected)}
    assert walks.numbers(sequences).tolist() == [rows.get(tuple(ranks_of(walk)), -1) for walk in sequences]


def test_longer_patterns_are_distinct_sorted_and_numbered():
    table = walks.patterns(11)
    assert len(table) == 115_975
    assert np.array_equal(np.unique(table, axis=0), table)
    assert np.array_equal(walks.anonymize(table), table)
    assert np.array_equal(walks.numbers(table), np.arange(len(table)))


def test_the_longest_walks_with_numbers_do_not_overflow():
    assert walks.pattern_count(26) == 4_638_590_332_229_999_353
    assert walks.numbers([np.arange(26) % 2, np.arange(26)]).tolist() == [0, walks.pattern_count(26) - 1]
    with pytest.raises(LimitError, match="1 to 26 nodes"):
        walks.numbers(np.arange(27))


@given(matrices(st.sampled_from([-(2**63), -2, -1, 0, 1, 2**32, 2**32 - 1, 2**63 - 1]), 100))
def test_anonymize_takes_any_ids(rows):
    assert walks.anonymize(rows).tolist() == list(map(ranks_of, rows))


@given(matrices(st.integers(-1, 30), 26))
def test_numbers_keep_the_order_of_the_patterns(rows):
    found = walks.numbers(np.array(rows, np.int32)).tolist()
    assert [number >= 0 for number in found] == [moves(row) and -1 not in row for row in rows]
    whole = [(ranks_of(row), number) for row, number in zip(rows, found, strict=True) if number >= 0]
    for (pattern, number), (other, other_number) in product(whole, repeat=2):
        assert (pattern < other) == (number < other_number)


def test_a_very_long_walk():
    walk = np.random.default_rng(0).integers(50_000, size=200_000)
    assert walks.anonymize(walk).tolist() == ranks_of(walk.tolist())


def test_shapes_and_types():
    cube = np.random.default_rng(0).integers(4, size=(3, 5, 4))
    for same in (cube.astype(np.uint8), cube.astype(np.uint64) - np.uint64(1), np.asfortranarray(cube)):
        assert np.array_equal(walks.anonymize(same), walks.anonymize(cube.reshape(15, 4)).reshape(3, 5, 4))
        assert np.array_equal(walks.numbers(same), walks.numbers(cube.reshape(15, 4)).reshape(3, 5))
    assert walks.numbers([4, 5, 6, 4]) == 2
    assert walks.anonymize(np.zeros((0, 4), int)).shape == (0, 4)
    assert walks.numbers(np.zeros((0, 4), int)).shape == (0,)


@pytest.mark.parametrize("function", [walks.anonymize, walks.numbers])
@pytest.mark.parametrize(
    ("rows", "cause"),
    [([[0.5, 1]], "integers"), ([["a"]], "integers"), (3, "rows"), ([[1], [1, 2]], "one length")],
)
def test_other_things_are_not_walks(function, rows, cause):
    with pytest.raises(LemanError, match=cause):
        function(rows)


@pytest.mark.parametrize("length", [20, 27, 1000, 10**18])
def test_too_long_a_length_is_refused_before_the_graph_is_looked_at(length):
    for job in (lambda: walks.patterns(length), lambda: walks.distribution(object(), length)):
        with pytest.raises(LimitError, match=r"patterns of walks of .* smaller length"):
            job()


def test_the_count_of_patterns_is_exact_or_refused():
    assert len(str(walks.pattern_count(101))) == 116
    with pytest.raises(LimitError):
        walks.pattern_count(10**9)
