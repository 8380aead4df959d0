import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman import splits
from leman.errors import LemanError
from leman.graph import Graph, GraphSet


def labelled(targets, **fields):
    return Graph.from_edges([], targets=targets, **fields)


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=60), st.integers(0, 9))
def test_parts_cover_the_labelled_rows(targets, seed):
    targets = [*targets, "a", "a", "b"]
    graph = labelled(targets)
    split = splits.random(graph, seed=seed)
    assert sorted(np.concatenate(split)) == [i for i, target in enumerate(targets) if target]
    assert all(map(len, split))
    assert len(set(graph.targets[split.train])) == min(len(set(targets) - {None}), len(split.train))


def test_classes_are_stratified_and_seeded():
    graph = labelled(np.repeat([0, 1, 2, 3], [700, 200, 100, 1]))
    split = splits.random(graph)
    counts = [np.bincount(graph.targets[part], minlength=4).tolist() for part in split]
    assert counts == [[560, 160, 80, 1], [70, 20, 10, 0], [70, 20, 10, 0]]
    np.testing.assert_equal(split, splits.random(graph))
    assert set(split.test) != set(splits.random(graph, seed=1).test)


def test_quantities_and_rare_labels_are_stratified():
    test = splits.random(labelled(np.arange(1000) + 0.5)).test
    assert np.abs(np.bincount(test // 100) - 10).max() <= 1
    labels = np.random.default_rng(0).random((1000, 3)) < [0.5, 0.2, 0]
    labels[:20, 2] = True
    assert labels[splits.random(labelled(labels)).test, 2].sum() == 2


def test_options():
    split = splits.random(
        labelled([None] * 30), targets=[0, 1] * 15, rows=np.arange(20), fractions=(0.9, 0.1, 0)
    )
    assert [*map(len, split)] == [18, 2, 0]
    assert np.concatenate(split).max() == 19
    with pytest.raises(LemanError, match="there are 2"):
        splits.random(labelled([0, 1, None]))
    with pytest.raises(LemanError, match="add up to 1"):
        splits.random(labelled([0] * 9), fractions=(0.8, 0.2, 0.2))


def test_copies_stay_on_one_side():
    rng = np.random.default_rng(0)
    orders = [rng.permutation(size) for size in rng.integers(2, 30, 150)]
    paths = GraphSet.from_graphs([Graph.from_edges(o[:-1], o[1:]) for o in orders], rng.integers(2, size=150))
    paths = paths.replace(graph=paths.graph.replace(node_columns={"atom_id": np.arange(paths.offsets[-1])}))
    sizes = [set(paths.sizes[part]) for part in splits.random(paths)]
    assert all(sizes)
    assert sum(map(len, sizes)) == len(set(paths.sizes))
    signals = [Graph.from_edges([(0, 1)], features=rng.random((2, 1))) for _ in range(20)]
    assert [*map(len, splits.random(signals, targets=[0, 1] * 10))] == [16, 2, 2]


def test_from_column():
    split = splits.from_column(labelled([0, None, 1, 1], split=[0, 0, 2, -1]))
    assert [part.tolist() for part in split] == [[0], [], [2]]
    with pytest.raises(LemanError, match="training"):
        splits.from_column(labelled([None, 1], split=[0, 2]))


def test_published_folds(data):
    folds = splits.from_file(data / "tu/NCI1/NCI1_splits.json", 4110)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(4110))
    assert all(sum(map(len, fold)) == 4110 for fold in folds)


@pytest.mark.parametrize(
    ("fold", "message"),
    [
        ({"train": [0], "test": [5]}, "'test' holds 5"),
        ({"train": [True]}, "holds True"),
        ({"train": [0, 1], "val": [1]}, "position 1 .* 'train' and 'validation'"),
        ({"train": [0], "tset": [1]}, "'tset'"),
        ({"test": [0]}, "'train' is missing"),
        ({"model_selection": []}, "model_selection"),
        (3, "expected an object"),
    ],
)
def test_bad_folds(tmp_path, fold, message):
    path = tmp_path / "folds.json"
    path.write_text(json.dumps([{"train": [0], "val": [1], "test": [2]}, fold]))
    with pytest.raises(LemanError, match=f"folds.json, fold 2: .*{message}"):
        splits.from_file(path, 5)


def test_unreadable_files(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    for name in ("broken.json", "absent.json"):
        with pytest.raises(LemanError, match=name):
            splits.from_file(tmp_path / name, 5)
