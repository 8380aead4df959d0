import json

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize

from leman.encoding import FeatureEncoding
from leman.errors import LemanError
from leman.graph import Categories, Graph


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def nodes(features=None, open_features=False, **columns):
    return Graph.from_edges([], features=features, open_features=open_features, node_columns=columns)


def dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def encode(graph, rows=None, on=None, **options):
    """Transform, checking on the way that the stored encoding does the same."""
    encoding = FeatureEncoding.fit(graph, rows, **options)
    stored = FeatureEncoding.from_dict(json.loads(json.dumps(encoding.to_dict(), allow_nan=False)))
    result = encoding.transform(on or graph)
    np.testing.assert_array_equal(dense(stored.transform(on or graph)), dense(result))
    assert stored.to_dict() == encoding.to_dict()
    assert (result.dtype, result.shape[1]) == (np.float32, encoding.width)
    assert np.isfinite(dense(result)).all()
    assert isinstance(result, scipy.sparse.csr_array) or result.flags.c_contiguous
    return result


def test_matches_scikit_learn_on_the_training_rows(rng):
    age, time, kind = rng.normal(40, 9, 99), 1.7e15 + rng.random(99) * 1e3, rng.choice(list("abc"), 99)
    kind[70:75], age[80] = "z", 120
    numbers, rows = np.stack([age, time - 1.7e15], axis=1), np.arange(60)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(kind[rows, None])
    expected = np.hstack(
        [StandardScaler().fit(numbers[rows]).transform(numbers), one_hot.transform(kind[:, None])]
    )
    np.testing.assert_allclose(encode(nodes(time=time, kind=kind, age=age), rows), expected, atol=1e-5)


cells = st.sampled_from([0.0, 0.0, 1.0, np.nan, -3.5, 7.0, 1e12, 1e-300, -1e300])


@given(arrays(float, (8, 3), elements=cells), arrays(float, (3, 3), elements=cells))
def test_held_out_rows_and_storage_change_nothing(matrix, other):
    rows, changed = np.arange(5), np.vstack([matrix[:5], other])
    for build in (nodes, lambda m: nodes(a=m[:, 0], b=m[:, 1]), lambda m: nodes(scipy.sparse.csr_array(m))):
        assert (
            FeatureEncoding.fit(build(matrix), rows).to_dict()
            == FeatureEncoding.fit(build(changed), rows).to_dict()
        )
        encode(build(matrix), rows)
    forms = nodes(matrix), nodes(scipy.sparse.csr_array(matrix))
    for fitted in forms:
        for given_form in forms:
            np.testing.assert_allclose(
                dense(encode(fitted, rows, given_form)), encode(forms[0], rows), atol=1e-5
            )


def test_words_stay_sparse_and_binary(rng):
    words = rng.random((50, 200)) < 0.02
    table = nodes(**{f"w{j}": words[:, j] for j in reversed(range(200))})
    for graph in (nodes(words), nodes(scipy.sparse.csr_array(words)), table):
        np.testing.assert_array_equal(encode(graph, np.arange(9)).toarray(), words)
        np.testing.assert_allclose(
            encode(graph, normalize_rows=True).toarray(), normalize(words, "l1"), rtol=1e-6
        )


def test_mostly_zero_columns_keep_their_zeros():
    np.testing.assert_allclose(
        encode(nodes(a=[0, 0, 0, 300, 400])).ravel(), np.array([0, 0, 0, 3, 4]) / 12.5**0.5
    )


def test_an_outlier_does_not_flatten_the_rest(rng):
    values = np.append(rng.random(500), 1e9)
    result = encode(nodes(a=values)).ravel()
    assert result[:-1].std() > 0.5
    assert (np.diff(result[values.argsort()]) >= 0).all()


def test_a_matrix_keeps_its_geometry(rng):
    matrix = rng.normal(size=(2000, 4)) * [1, 2, 3, 1e6]
    np.testing.assert_allclose(encode(nodes(matrix)).std(axis=0), [0.4, 0.8, 1.2, 3], rtol=0.1)


def test_gaps():
    graph = nodes(a=[1, 3, None], b=[5, 7, None], c=[None, 2, 4], kind=["x", None, "x"])
    expected = [[-1, -1, 0, 0, 1, 1, 0], [1, 1, -1, 0, 0, 0, 1], [0, 0, 1, 1, 0, 1, 0]]
    np.testing.assert_allclose(encode(graph), expected, atol=1e-6)
    assert "3 missing values" in FeatureEncoding.fit(graph).notes[0]
    for empty in ([None], Categories([-1], ())):
        assert encode(nodes(a=[1, 3], kind=["x", "y"]), on=nodes(a=empty, kind=empty)).tolist() == [[0, 0, 0]]


def test_names_and_identifiers_are_left_out(rng):
    serial = rng.permutation(40)
    graph = nodes(
        facebook_id=serial, pageID=serial, paid=serial, page=serial.astype(str), kind=["a", "b"] * 20
    )
    encoding = FeatureEncoding.fit(graph)
    assert (encoding.width, encoding.categorical_columns, len(encoding.notes)) == (3, ["kind"], 2)
    assert "'facebook_id', 'pageID'" in encoding.notes[0]


def test_columns_at_prediction(caplog):
    graph = nodes(Age=[1, 3, 1, 3], kind=["1", "02", "A", ("t", 1.5, np.inf)])
    expected = encode(graph)
    np.testing.assert_array_equal(
        encode(graph, on=nodes(KIND=[1, 2], age=["1", "3"], x=[0, 0])), expected[:2]
    )
    assert not encode(graph, on=nodes(Age=[2], kind=["new"])).any()
    assert "1 values in the column 'kind'" in caplog.text
    with pytest.raises(LemanError, match="needs the column 'Age'"):
        encode(graph, on=nodes(kind=["A"]))
    with pytest.raises(LemanError, match=r"'Age'.*'old'"):
        encode(graph, on=nodes(Age=["old"], kind=["A"]))


def test_matrix_width_at_prediction(caplog):
    graph = nodes(scipy.sparse.eye_array(3))
    for size in (2, 4):
        with pytest.raises(LemanError, match=f"needs 3 features, but the graph has {size}"):
            encode(graph, on=nodes(scipy.sparse.eye_array(size)))
        result = encode(graph, on=nodes(scipy.sparse.eye_array(size), open_features=True))
        np.testing.assert_array_equal(result.toarray(), np.eye(size, 3))
    assert "1 feature indices" in caplog.text


def test_degrees_stand_in_for_features():
    path = Graph.from_edges([(0, 1), (1, 2)], features=np.ones((3, 1)))
    star = Graph.from_edges([(0, leaf) for leaf in range(1, 99)], directed=True)
    assert "degrees" in FeatureEncoding.fit(path).notes[0]
    np.testing.assert_array_equal(encode(path, on=star)[1], encode(path)[0])
    assert encode(star, on=Graph([0], [])).shape == (0, 6)
    assert (encode(star)[0] != encode(star, on=star.reverse())[0]).any()
