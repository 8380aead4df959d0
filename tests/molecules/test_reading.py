import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse.csgraph
from rdkit import Chem

import leman
from leman import LemanError, wl
from leman.graph import is_missing, owners
from tests.molecules.samples import DISTINCT

SMILES = ["C#N", "C[C@H](N)C(=O)O", "C1CC", "[Na+].[Cl-]", "C/C=C\\C"]
FRAME = pd.DataFrame({"id": ["007", "NA", "c", "d", "é"], "SMILES": SMILES, "y": [1.5, None, 3, 4, 5]})


def read(text, name="m.csv", **options):
    Path(name).write_text(text, "utf-8")
    return leman.read(name, **options)


def sdf(smiles, title, **fields):
    block = Chem.MolToMolBlock(Chem.MolFromSmiles(smiles))
    return title + block + "".join(f">  <{name}>\n{value}\n\n" for name, value in fields.items()) + "$$$$\n"


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.csv", lambda path: FRAME.to_csv(path, index=False)),
        ("m.csv.gz", lambda path: FRAME.to_csv(path, sep=";", decimal=",", lineterminator="\r\n")),
        ("m.tsv", lambda path: FRAME[["y", "SMILES", "id"]].to_csv(path, sep="\t", index=False)),
        ("m.txt", lambda path: FRAME.to_csv(path, sep=" ", index=False, na_rep="NaN")),
        ("m.smi", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        (
            "m.csv",
            lambda path: path.write_text(f"# x\nAssay 7 with SMILES\n\n{FRAME.to_csv(index=False)}", "utf-8"),
        ),
        ("m.parquet", FRAME.to_parquet),
        ("m.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        (None, None),
    ],
)
def test_every_table_format(name, write):
    if name:
        write(Path(name))
    molecules = leman.read(name or FRAME, target="Y")
    assert molecules.smiles.tolist() == SMILES
    assert molecules.names.tolist() == FRAME["id"].tolist()
    assert molecules.sizes.tolist() == [2, 6, 0, 2, 4]
    np.testing.assert_array_equal(molecules.targets, FRAME["y"])


def test_each_rejected_row_is_named_by_its_line(caplog):
    rows = ["C,1", "", "FF(F)F,2", ",3", *["?,4"] * 30]
    assert read("# x\nsmiles,y\n" + "\n".join(rows)).rejected.sum() == 32
    assert "line 5: Explicit valence" in caplog.text
    assert "line 6: it is empty" in caplog.text
    assert "line 36" in caplog.text


def test_smiles_file(caplog):
    molecules = read(
        "# x\nCCO ethyl alcohol\t1.5\n\nC#N\n?\tb\t2\nC[C@H](N)O |&1:1| c\n", "m.smi", target="3"
    )
    assert molecules.names.tolist() == ["ethyl alcohol", "", "b", "c"]
    assert molecules.sizes.tolist() == [3, 2, 0, 4]
    np.testing.assert_array_equal(molecules.targets, [1.5, np.nan, 2, np.nan])
    assert "line 5" in caplog.text
    assert read("CCO\nCCN\n", "m.smi").names.tolist() == ["CCO", "CCN"]


def test_sd_file_holds_the_same_molecules():
    smiles = [text for text in DISTINCT if text not in ("CC=CC", "N=C(C)CC") and "@SP" not in text]
    text = "".join(sdf(text, f"m{i}", y=i) for i, text in enumerate(smiles))
    Path("m.sdf.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    molecules = leman.read("m.sdf.gz", target="y")
    assert [
        s for s, a, b in zip(smiles, wl.hashes(molecules), wl.hashes(smiles), strict=True) if a != b
    ] == []
    assert molecules.names.tolist() == [f"m{i}" for i in molecules.targets]


def test_sd_records_that_are_no_molecules_keep_their_rows(caplog):
    good = sdf("CCO", "", ID="a", y=1)
    overfull = sdf("CC(C)(C)C", "", ID="b").replace(" C ", " F ")
    molecules = read(good + overfull + "junk\n$$$$\n" + good.removesuffix("$$$$\n"), "m.sdf", target="y")
    assert molecules.rejected.tolist() == [False, True, True, False]
    assert molecules.names.tolist() == ["a", "b", "", "a"]
    assert f"line {good.count(chr(10)) + 1}: Explicit valence" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "ids"),
    [
        ("smiles\nCC\nCO", {}, ["CC", "CO"]),
        ("Canonical SMILES\nCC\nCO", {}, ["CC", "CO"]),
        ("canonical_smiles,Name\nCC,a\nCO,b", {}, ["a", "b"]),
        ("num,name,smiles\n01,a,CC\n02,b,CO", {}, ["01", "02"]),
        ("num,name,smiles\n01,a,CC\n02,b,CO", {"id_column": "name"}, ["a", "b"]),
        ("y,smiles\n0.5,CC\n1.5,CO", {}, ["CC", "CO"]),
        ("y,mol_id,smiles\n0,a,CC\n1,a,CO", {}, ["a", "a"]),
        ("key,mol\na,CC\nb,CO", {"smiles_column": "Mol"}, ["a", "b"]),
        ("a,CC\nb,CO", {"smiles_column": "2"}, ["a", "b"]),
        ("parent_smiles,smiles,id\nN,CC,a\nN,CO,b", {}, ["a", "b"]),
    ],
)
def test_finding_the_columns(text, options, ids):
    molecules = read(text, **options)
    assert (molecules.smiles.tolist(), molecules.names.tolist()) == (["CC", "CO"], ids)


def test_other_columns_are_features_only_if_asked_for():
    text, own = (
        "smiles,charge,solvent,y\nCC,7,a,1\nO,8,b,2",
        leman.GraphSet.from_smiles(["C"]).graph.node_columns,
    )
    assert read(text, target="y").graph.node_columns.keys() == own.keys()
    columns = read(text, target="y", columns=["charge"]).graph.node_columns
    assert columns.keys() - own.keys() == {"molecule.charge"}
    assert columns["molecule.charge"].tolist() == [7, 7, 8]


def test_an_edge_list_may_have_smiles_for_ids():
    graph = read("smiles_a,smiles_b\nCC,CO", source_column="smiles_a", destination_column="smiles_b")
    assert graph.ids.tolist() == ["CC", "CO"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("smiles_a,smiles_b\nC,O", {}, "--smiles-column"),
        ("mol,y\nC,1\nO,2", {"target": "y"}, "--smiles-column"),
        ("smiles\nwater\nsalt", {}, "none of these"),
        ("smiles,y\n", {}, "no rows"),
        ("smiles,y\nC,1", {"target": "z"}, "no column 'z'"),
        ("smiles,y\nC,1", {"target": "y", "columns": "y"}, "named by --target"),
        ("smiles,y\nC,1", {"target": "y", "id_column": "y"}, "named by --"),
        ("smiles,y\nC,1", {"categorical": "y"}, "--column"),
        ("smiles,y\nC,1", {"directed": True}, "--directed does not apply"),
    ],
)
def test_mistakes(text, options, message):
    with pytest.raises(LemanError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("name", "size", "rejected", "in_pieces", "bondless", "unique"),
    [
        ("ESOL_delaney-processed", 1128, 0, 0, 1, 1117),
        ("BBBP", 2050, 11, 105, 0, 1975),
        ("tox21", 7831, 8, 245, 19, 7823),
        ("qm9_small", 14862, 0, 0, 0, 14712),
        ("HIV", 41127, 7, 3087, 0, 41120),
    ],
)
def test_public_files(data, name, size, rejected, in_pieces, bondless, unique):
    path = data / "molecules" / f"{name}.csv"
    targets = {"BBBP": ["p_np"], "HIV": ["HIV_active"], "tox21": list(pd.read_csv(path, nrows=0))[:12]}
    molecules = leman.read(path, target=targets.get(name))
    assert (len(molecules), molecules.rejected.sum()) == (size, rejected)
    if name in targets:
        counts = (molecules.targets == 1).sum(), is_missing(molecules.targets).sum()
        assert counts == {"BBBP": (1567, 0), "HIV": (1443, 0), "tox21": (5862, 16026)}[name]
    in_pieces -= sum("." in text for text in molecules.smiles[molecules.rejected])
    molecules = molecules[~molecules.rejected]
    pieces = scipy.sparse.csgraph.connected_components(molecules.graph.to_scipy())[1]
    homes = owners(molecules.offsets)[np.unique(pieces, return_index=True)[1]]
    assert (np.bincount(homes) > 1).sum() == in_pieces
    assert (np.diff(molecules.graph.indptr[molecules.offsets]) == 0).sum() == bondless
    classes = wl.isomorphism_classes(molecules)
    assert len(set(classes)) == unique
    # With as many classes as canonical SMILES, they agree if no class holds two.
    copies = np.flatnonzero(np.bincount(classes)[classes] > 1)
    pairs = {(classes[row], Chem.CanonSmiles(molecules.smiles[row])) for row in copies}
    assert len(pairs) == len(set(classes[copies]))
