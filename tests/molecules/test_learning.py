import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

import leman
from leman import GraphSet, LemanError, splits
from leman.datasets import motifs
from leman.models.gin import GIN
from tests.molecules.samples import DISTINCT, SERIES, respell

QUICK = "--epochs", "2", "--set", "hidden=16"


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def frame():
    """It is in m.csv too, where line 4 is no molecule."""
    smiles = [*SERIES[:2], "C1CC", *SERIES[2:], "[Na+].[Cl-]", "O"]
    frame = pd.DataFrame({"id": [f"{i:03}" for i in range(len(smiles))], "smiles": smiles})
    frame["size"] = [len(text) / 4 for text in smiles]
    frame["amine"] = [int("N" in text) for text in smiles]
    frame["ether"] = [str(int("O" in text)) if i % 3 else "" for i, text in enumerate(smiles)]
    frame["solvent"] = ["1" if i % 2 else "oil" for i in range(len(smiles))]
    frame.to_csv("m.csv", index=False)
    return frame


def test_scaffolds_are_rdkits():
    smiles = [text for text in DISTINCT + SERIES if "@" not in text]
    assert splits.scaffolds(smiles).tolist() == list(map(MurckoScaffoldSmiles, smiles))
    isomers = ["C[C@H]1CC[C@@H](C)CC1", "C[13CH]1CCCCC1", "CC1CCCCC1"]
    assert set(splits.scaffolds(isomers)) == {"C1CCCCC1"}


@given(st.lists(st.integers(1, 30), min_size=3, max_size=25), st.integers(0, 99))
def test_a_scaffold_is_on_one_side_and_no_part_is_empty(counts, seed):
    rings = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    split = splits.scaffold([f"C1C{'C' * ring}C1" for ring in rings], seed=seed)
    assert sorted(np.concatenate(split)) == list(range(len(rings)))
    assert all(map(len, split))
    assert sum(len(set(rings[part])) for part in split) == len(counts)


def test_scaffold_split_is_balanced_and_seeded():
    rare = [f"C1{'C' * size}{atom}1" for size in range(2, 22) for atom in "NOS"]
    smiles = ["Cc1ccccc1"] * 40 + rare + [respell(text, 1) for text in rare] + ["CCO"] * 40 + ["?"]
    molecules = GraphSet.from_smiles(smiles)
    first, again, other = (splits.scaffold(molecules, seed=seed) for seed in (0, 0, 1))
    assert list(map(len, first)) == [160, 20, 20]
    assert {0, 199} <= set(first.train) & set(other.train)
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()
    assert (first.test[:10] + 60 == first.test[10:]).all()
    assert set(200 - splits.scaffold(smiles[::-1]).test) == set(first.test)


def test_scaffold_split_refuses():
    with pytest.raises(LemanError, match="only molecules"):
        splits.scaffold(motifs())
    with pytest.raises(LemanError, match="there are 2"):
        splits.scaffold(["C", "CC", "C1CC1"])


def test_a_molecule_measured_twice_is_on_one_side():
    frame = pd.DataFrame({"smiles": SERIES * 2, "heat": range(240), "y": np.arange(240) / 7})
    split = splits.random(leman.read(frame, target="y", columns="heat"))
    assert sum(len(set(part % 120)) for part in split) == 120


def test_a_list_of_smiles_is_learnt(caplog):
    y = np.array([text.count("N") + len(text) / 10 for text in SERIES])
    model = leman.GraphRegressor(epochs=40, hidden=32).fit([*SERIES, "C1CC"], [*y, 1e6])
    assert "molecule 120 (from 0)" in caplog.text
    assert model.score(pd.Series([*SERIES, None]), [*y, 1e6]) > 0.8
    assert np.isnan(model.predict(["?", "[Na+].[Cl-]", "[He]", "C", ""])).tolist() == [1, 0, 0, 0, 1]
    assert np.isfinite(model.predict(["O"])).all()
    assert np.isnan(model.predict(["?"])).all()


def test_defaults_go_by_the_kind_of_data():
    y = ["N" in text for text in SERIES]
    model = leman.GraphClassifier(epochs=1, hidden=16).fit(SERIES, y)
    assert model.settings_.items() >= {**GIN.for_molecules, "epochs": 1, "hidden": 16}.items()
    assert model.scores_["metric"] == "roc_auc"
    assert model.predict(["?", "CN"])[0] is None
    assert leman.GraphClassifier(preset="paper", epochs=1).fit(SERIES, y).settings_["layers"] == 4
    assert leman.GraphClassifier(epochs=1).fit(motifs()).settings_["layers"] == 5


@pytest.mark.parametrize(
    "options",
    [
        ("--target", "size", "--split", "scaffold"),
        ("--target", "amine", "--ensemble", "2"),
        ("--target", "amine", "--target", "ether"),
    ],
)
def test_a_rejected_row_is_skipped_and_then_left_empty(run, frame, options):
    code, out, err = run("fit", "m.csv", *options, *QUICK, "-o", "m.leman")
    assert (code, "line 4" in err) == (0, True)
    sizes = next(line for line in out.splitlines() if "training," in line).split()
    assert sum(int(word) for word in sizes if word.isdigit()) == len(frame) - 1
    code, _, err = run("predict", "m.leman", "m.csv", "-o", "p.csv")
    assert (code, "line 4" in err) == (0, True)
    found = table("p.csv")
    assert found.iloc[:, :2].equals(frame[["id", "smiles"]])
    assert ((found.iloc[:, 2:] == "").to_numpy() == (frame.index == 2)[:, None]).all()
    if "amine" in options:
        assert set(found.iloc[:, 2]) <= {"", "0", "1"}


def test_predict_needs_only_what_training_used(run, frame):
    frame.rename(columns={"smiles": "mol"}).to_csv("m.csv", index=False)
    fit = "fit", "m.csv", "--target", "size", "--smiles-column", "mol", *QUICK
    assert run(*fit, "-o", "plain.leman")[0] == run(*fit, "--column", "solvent", "-o", "m.leman")[0] == 0
    Path("new.smi").write_text("CCO a\n")
    assert run("predict", "plain.leman", "new.smi")[1].startswith("id,smiles,prediction\na,CCO,")
    code, _, err = run("predict", "m.leman", "new.smi")
    assert (code, "'solvent'" in err) == (2, True)
    Path("new.csv").write_text("Solvent,mol\n1,CCO\noil,CCO\n")
    assert run("predict", "m.leman", "new.csv", "-o", "p.csv")[0] == 0
    assert table("p.csv")["prediction"].nunique() == 2


def test_only_molecules_split_by_scaffold(run):
    Path("e.csv").write_text("source,target\na,b\n")
    code, _, err = run("fit", "e.csv", "--task", "link", "--split", "scaffold")
    assert (code, "needs molecules" in err) == (2, True)


def test_dedupe_hash_and_audit_pass_over_rejected_rows(run):
    Path("m.csv").write_text('note,smiles,y\n"a, b",OCC,1.50\nc,?,1\nd,C(O)C,2\ne,??,3\n007,COC,\n')
    code, out, _ = run("dedupe", "m.csv", "--target", "y", "-o", "u.csv", "--json")
    assert (code, json.loads(out)) == (0, {"graphs": 3, "unique": 2, "conflicts": 1, "rejected": 2})
    assert Path("u.csv").read_text() == 'note,smiles,y\n"a, b",OCC,1.50\n007,COC,\n'
    hashes = json.loads(run("hash", "m.csv", "--json")[1])["hashes"]
    assert hashes[0] == hashes[2] != hashes[1] is None
    assert json.loads(run("audit", "m.csv", "--json")[1])["classes"] == 2


def test_dedupe_keeps_the_columns_of_parquet(run):
    frame = pd.DataFrame({"smiles": ["CO", "OC"], "n": [1, 2], "kind": pd.Categorical(["=a,b", "c"])})
    frame.to_parquet("m.parquet")
    assert run("dedupe", "m.parquet", "-o", "u.csv")[0] == 0
    assert Path("u.csv").read_text() == 'smiles,n,kind\nCO,1,"\'=a,b"\n'
    frame.assign(spectrum=[[1, 2], [3]]).to_parquet("m.parquet")
    assert run("dedupe", "m.parquet", "-o", "u.csv")[0] == 2
    assert run("dedupe", "m.parquet", "-o", "u.parquet")[0] == 0
    assert pd.read_parquet("u.parquet")["n"].tolist() == [1]
