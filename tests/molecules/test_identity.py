"""What makes two molecules the same, and what a model gets of them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import leman
from leman import GraphSet, splits, wl
from leman.chem import stereo, workers
from tests.molecules.samples import DISTINCT, SERIES, respell


def content(molecules):
    graph = molecules.graph
    columns = [*graph.node_columns.values(), *graph.edge_columns.values()]
    arrays = [column if isinstance(column, np.ndarray) else column.to_array() for column in columns]
    return [array.tolist() for array in (molecules.offsets, graph.indptr, graph.indices, *arrays)]


def test_columns_are_what_rdkit_says():
    molecules = GraphSet.from_smiles(DISTINCT)
    leman.Graph(**molecules.graph._fields())  # it was built without checks
    for smiles, graph in zip(DISTINCT, molecules, strict=True):
        molecule = Chem.MolFromSmiles(smiles)
        names = "element", "charge", "isotope", "hydrogens", "radicals", "degree", "aromatic", "ring"
        found = zip(*(graph.node_columns[name].to_array() for name in names), strict=True)
        assert sorted(found) == sorted(
            (
                *(a.GetSymbol(), a.GetFormalCharge(), a.GetIsotope(), a.GetTotalNumHs()),
                *(a.GetNumRadicalElectrons(), a.GetDegree()),
                *("yes" if flag else "no" for flag in (a.GetIsAromatic(), a.IsInRing())),
            )
            for a in molecule.GetAtoms()
        )
        elements, kinds = graph.node_columns["element"].to_array(), graph.edge_columns["bond"].to_array()
        assert sorted(
            zip(elements[graph.indices], elements[graph.destinations], kinds, strict=True)
        ) == sorted(
            (a.GetSymbol(), bond.GetOtherAtom(a).GetSymbol(), str(bond.GetBondType()).lower())
            for a in molecule.GetAtoms()
            for bond in a.GetBonds()
        )


@pytest.mark.parametrize(
    ("smiles", "of_atoms", "of_bonds"),
    [
        ("C[C@H](N)C(=O)O", {"S"}, set()),
        ("OC[C@H](O)[C@H](O)[C@H](O)CO", {"R", "S", "s"}, set()),
        ("C/C=C\\C", set(), {"Z"}),
        ("C[C@H](C)O", set(), set()),
    ],
)
def test_stereo_labels_are_cip(smiles, of_atoms, of_bonds):
    graph = GraphSet.from_smiles([smiles]).graph
    assert set(graph.node_columns["stereo"].values) == {"none", *of_atoms}
    assert set(graph.edge_columns["stereo"].values) == {"none", *of_bonds}


def test_stereoisomers_and_other_near_copies_differ():
    assert len(set(map(Chem.CanonSmiles, DISTINCT))) == len(DISTINCT)
    assert len(set(wl.isomorphism_classes(DISTINCT))) == len(DISTINCT)
    assert len(set(wl.hashes(DISTINCT))) == len(DISTINCT) - 1  # one pair defeats 1-WL


@given(st.integers(0, 10**6))
def test_spelling_changes_neither_graph_nor_hash_nor_scaffold(seed):
    plain = GraphSet.from_smiles(DISTINCT)
    other = GraphSet.from_smiles(respell(smiles, seed + i) for i, smiles in enumerate(DISTINCT))
    assert [
        a for a, x, y in zip(other.smiles, wl.hashes(other), wl.hashes(plain), strict=True) if x != y
    ] == []
    assert splits.scaffolds(other).tolist() == splits.scaffolds(plain).tolist()
    assert content(other)[:3] == content(plain)[:3]


@pytest.mark.parametrize(
    "pair",
    [
        ("CN(=O)=O", "C[N+](=O)[O-]"),
        ("[CH3:1][C@H](O)[CH3:2]", "CC(C)O"),
        ("[H]/N=C(/C)C", "CC(C)=N"),
        ("[H]/C1=C(\\[H])CCCCCC1", "C1CCC/C=C\\CC1"),
        ("[*:1]C", "C*"),
        ("[Cl-].[Na+]", " [Na+].[Cl-]\n"),
        (Chem.MolFromSmiles("OCC"), "CCO"),
    ],
)
def test_one_molecule_in_two_guises(pair):
    assert len(set(wl.hashes(pair))) == 1


@pytest.mark.parametrize("model", ["gin", "gralsp", "wl"])
def test_spelling_changes_no_prediction(model):
    settings = {} if model == "wl" else {"epochs": 1, "hidden": 16}
    fitted = leman.GraphRegressor(model, **settings).fit(DISTINCT, np.arange(len(DISTINCT)) / 7)
    other = [respell(smiles, seed) for seed, smiles in enumerate(DISTINCT)]
    np.testing.assert_allclose(fitted.predict(other), fitted.predict(DISTINCT), atol=1e-4)


def test_stored_hashes_keep_their_meaning():
    smiles = ["C", "[13CH3+].[Cl-]", "C[C@H](N)/C=C/c1ccccc1", "N->[Pt]"]
    assert wl.hashes(smiles) == [
        "acfd1d183d993139626d5bc958684321",
        "b78b1c58127f094ace3dea6475540d0d",
        "478eb82c789da2fc2639df950ffda937",
        "893929551692c9e9d90370daeca94dcb",
    ]


@pytest.mark.parametrize(
    ("pattern", "marks", "isomers"),
    [
        ("Cl[Pt@SP{}](Cl)(N)N", 3, 2),
        ("Cl[Pt@SP{}](Br)(N)O", 3, 3),
        ("F[P@TB{}](F)(F)(Cl)Cl", 20, 3),
        ("Cl[Co@OH{}](Cl)(Cl)(N)(N)N", 30, 2),
        ("Cl[Co@OH{}](Cl)(O)(O)(N)N", 30, 6),
    ],
)
def test_complexes_have_the_textbook_number_of_isomers(pattern, marks, isomers):
    smiles = [pattern.format(mark) for mark in range(1, marks + 1)]
    assert len(set(wl.hashes(smiles))) == isomers
    assert wl.hashes(map(Chem.CanonSmiles, smiles)) == wl.hashes(smiles)


def test_where_cip_gives_up_isomers_still_differ(monkeypatch):
    monkeypatch.setattr(stereo, "_CIP_COMPARISONS", 1)
    pair = ["C[C@H]1CC[C@H](C)CC1", "C[C@H]1CC[C@@H](C)CC1"]
    molecules = GraphSet.from_smiles([*pair, *(respell(smiles, 3) for smiles in pair)])
    assert "@" in molecules.graph.node_columns["stereo"].values
    assert wl.isomorphism_classes(molecules).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("text", ["", "CC O", "CCé", "CC\nO", "C1CC", "FF(F)F", "c1cccc1", None, np.nan])
def test_nothing_is_read_in_part(text):
    assert GraphSet.from_smiles([text, "C"]).rejected.tolist() == [True, False]


def test_chunks_change_nothing(monkeypatch):
    smiles = [*DISTINCT, *["?"] * 20, *SERIES]
    whole = GraphSet.from_smiles(smiles)
    monkeypatch.setattr(workers, "CHUNK", 7)
    monkeypatch.setattr(workers, "process_count", lambda: 1)
    assert content(GraphSet.from_smiles(smiles)) == content(whole)


def test_processes_need_no_main_guard_and_obey_the_limit(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    (tmp_path / "script.py").write_text(
        "import os, joblib, leman\n"
        "from leman._jit import thread_limit\n"
        "from leman.chem import workers\n"
        "workers.CHUNK = workers.CHUNKS_PER_PROCESS = 1\n"
        "with thread_limit(1):\n"
        "    assert set(workers.by_chunk(lambda _: os.getpid(), range(9))) == {os.getpid()}\n"
        "others = os.getpid() not in workers.by_chunk(lambda _: os.getpid(), range(9))\n"
        "assert others == (joblib.cpu_count() > 1)\n"
        "print(leman.GraphSet.from_smiles(['C' * n for n in range(9)]).sizes.tolist())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == f"{list(range(9))}\n"


def test_without_rdkit_the_message_says_what_to_install(tmp_path):
    (tmp_path / "m.csv").write_text("smiles\nCCO\n")
    code = "import sys; sys.modules['rdkit'] = None; from leman.cli import main; main(['info', 'm.csv'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "pip install 'leman[chem]'" in done.stderr
