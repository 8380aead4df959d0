import json

import numpy as np
import pytest

from leman.encoding import ClassEncoding, ValueEncoding, looks_continuous, numeric_targets
from leman.errors import LemanError


def stored(encoding):
    return type(encoding).from_dict(json.loads(json.dumps(encoding.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "targets",
    [np.array([2**60 + 1, -1]), np.array([True, False]), np.array([2.0, 0.5]), np.array(["1", "01"], object)],
)
def test_classes_come_back_as_given(targets):
    encoding = stored(ClassEncoding.fit(targets, np.arange(2)))
    assert encoding.transform(targets).tolist() == [[1], [0]]
    np.testing.assert_array_equal(encoding.inverse(encoding.transform(targets))[:, 0], targets, strict=True)


def test_several_targets_with_gaps():
    targets = np.array([[0, np.nan], [1, 5], [2, 5]])
    encoding = ClassEncoding.fit(targets, np.arange(2))
    assert encoding.transform(targets).tolist() == [[0, -1], [1, 0], [-2, 0]]
    np.testing.assert_array_equal(encoding.inverse(encoding.transform(targets[:2])), targets[:2])
    for kind in (ClassEncoding, ValueEncoding):
        with pytest.raises(LemanError, match="target 1"):
            kind.fit(targets, np.arange(1))


def test_values_use_only_the_given_rows():
    targets = np.array([[1e9 + 1, 7, 1e200], [1e9 + 3, 7, 3e200], [1e9 + 6, np.nan, 2e200]])
    encoding = stored(ValueEncoding.fit(targets, np.arange(2)))
    np.testing.assert_allclose(
        encoding.transform(targets), [[-1, 0, -1], [1, 0, 1], [4, np.nan, 0]], atol=1e-6
    )
    np.testing.assert_allclose(encoding.inverse(encoding.transform(targets)), targets)


def test_numeric_targets():
    np.testing.assert_array_equal(numeric_targets(["01", None, "1.5e1"]), [1, np.nan, 15])
    for bad in ("high", "1_0", np.inf):
        with pytest.raises(LemanError, match=str(bad)):
            numeric_targets([1, bad])


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["a", "1.5"], False),
        (["1.0", "01", "2", None], False),
        (["1.5", "2"], True),
        ([-1, 1], False),
        ([10, 20, 30] * 4, False),
        ([120, 95, 300, 210], True),
        (np.arange(4000) % 40, False),
        (np.arange(4000) % 172 + 1.0, False),
        (np.arange(4000) % 60 + 18, True),
        (np.arange(100), True),
        (np.random.default_rng(0).geometric(0.1, 1000), True),
    ],
)
def test_looks_continuous(targets, expected):
    assert looks_continuous(targets) is expected
