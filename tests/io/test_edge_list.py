import bz2
import contextlib
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman.errors import LemanError
from leman.io import read
from tests.io.content import edges

CLEAN = "source,target,weight\na,b,1.5\nb,c,2\n"
EXPECTED = [("a", "b", 1.5), ("b", "c", 2.0)]
SPELLINGS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  source   target \tweight \r\n  a  b  1.5\r\n \r\n\tb\tc\t2 ",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "quoted": '"source","target","weight"\n"a","b","1.5"\n"b","c","2"\n',
    "padded": 'source , target , weight\na , "b" , 1.5\n "b",\u00a0c,2 \n',
    "blank rows": '\n\nsource,target,weight\n\na,b,1.5\n,,\n   \n,\n""\nb,c,2\n , , \n',
    "title": "My network, 2024\n\n" + CLEAN,
    "padded title": "My network,,\n,,\n" + CLEAN,
    "comments": "# one\n% two, three\n" + CLEAN,
    "header in a comment": "# Nodes: 3\n# FromNodeId\tToNodeId\tWeight\na\tb\t1.5\nb\tc\t2\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "letter case": "SOURCE,Target,WEIGHT\na,b,1.5\nb,c,2\n",
    "decimal commas": "source;target;weight\na;b;1,5\nb;c;2\n",
    "column order": "weight,target,source\n1.5,b,a\n2,c,b\n",
    "row order": "source,target,weight\nb,c,2\na,b,1.5\n",
    "synonyms": "to,from,weight\nb,a,1.5\nc,b,2\n",
    "unknown names": "weight,caller,callee\n1.5,a,b\n2,b,c\n",
    "row numbers": ",caller,callee,weight\n0,a,b,1.5\n1,b,c,2\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files": "source,target,weight\na,b,1.5\nsource,target,weight\nb,c,2\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spelling_changes_nothing(write, text):
    assert edges(read(write("e.csv", text), directed=True)) == EXPECTED


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("e.csv", data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed(write, suffix, compress):
    data = compress(CLEAN.encode())
    assert edges(read(write(f"e.csv.{suffix}", data))) == EXPECTED
    with pytest.raises(LemanError, match=f"cut.csv.{suffix}: cannot be read as"):
        read(write(f"cut.csv.{suffix}", data[:-9]))


def test_parquet(tmp_path):
    path = tmp_path / "e.parquet"
    pq.write_table(
        pa.table({"dst": [2**60 + 1, 7], "src": ["7", "x"], "weight": [1, 2], "l": [[1], []]}), path
    )
    assert edges(read(path, directed=True)) == [("7", str(2**60 + 1), 1), ("x", "7", 2)]
    with pytest.raises(LemanError, match="--sep does not apply"):
        read(path, sep=",")
    pq.write_table(pa.table({"src": [1, None], "dst": [2, 3]}), path)
    with pytest.raises(LemanError, match=r"row 2, column 'src'.*empty"):
        read(path)


def test_workbook(tmp_path, caplog):
    book, path = openpyxl.Workbook(), tmp_path / "e.xlsx"
    for row in [
        ["A title"],
        [],
        [None, "Source", "Target", "Weight"],
        [None, 1, "b", 1.5],
        [None, "b", "c", 2],
    ]:
        book.active.append(row)
    book.create_sheet("Other").append(["x"])
    book.save(path)
    assert edges(read(path)) == [("1", "b", 1.5), ("b", "c", 2)]
    assert "not 'Other'" in caplog.text
    book.active.append([None, "c", "d", "heavy"])
    book.save(path)
    with pytest.raises(LemanError, match="row 6, column 'Weight'"):
        read(path)


def test_ids_are_text_as_typed_in_order_of_appearance(write):
    ids = ["01", "1", "1.0", "NA", "null", "1e3", "9" * 30, "節點", "a#b", "#c"]
    rows = "".join(f"{a},{b}\n" for a, b in zip(ids[::2], ids[1::2], strict=True))
    graph = read(write("e.csv", "source,target\n" + rows))
    assert graph.ids.dtype == object
    assert graph.ids.tolist() == ids


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1\n1 2\n", ["0", "1", "2"]),
        ("0 1", ["0", "1"]),
        ("a,b\nb,c\n", ["a", "b", "c"]),
        ("n1,n2\nn3,n4\n", ["n1", "n2", "n3", "n4"]),
        ("node1,node2\nnode2,node3\n", ["node1", "node2", "node3"]),
        ("node1,node2\nann,bob\n", ["ann", "bob"]),
        ("id_1,id_2\n0,1\n", ["0", "1"]),
        ("user,item\nu1,i7\nu2,i7\n", ["u1", "i7", "u2"]),
        ("Links\n\npaper,reference\n1,2\n2,3\n", ["1", "2", "3"]),
        ("source,target\nsource,a\n", ["source", "a"]),
        ("New York,Los Angeles\nLos Angeles,San Diego\n", ["New York", "Los Angeles", "San Diego"]),
        ('"New  York"   Boston\nBoston Rome\nRome Oslo\n', ["New  York", "Boston", "Rome", "Oslo"]),
        ("#a,#b\n#b,#c\n", ["#a", "#b", "#c"]),
        ("#a,b\nb,#c\n", ["#a", "b", "#c"]),
        ("% sym unweighted\n% 2 3\n1 2\n2 3\n", ["1", "2", "3"]),
        ("1\t2\n2 3\n3\t1\n", ["1", "2", "3"]),
        ("1 2 0,5\n2 3 1,5\n", ["1", "2", "3"]),
    ],
)
def test_where_the_data_starts(write, text, expected):
    assert read(write("e.txt", text)).ids.tolist() == expected


def test_a_doubtful_first_row_is_said_and_can_be_settled(write, caplog):
    path = write("e.csv", "person,friend\nann,bob\nbob,eve\n")
    assert read(path, header=True).num_edges == read(path, header=False).num_edges - 1 == 2
    assert not caplog.text
    assert read(path).num_edges == 3
    assert "pass --header" in caplog.text


def test_a_further_column_is_left_out_unless_named(write, caplog):
    path = write("e.txt", "1 2 1700000000\n2 3 -5\n")
    assert read(path).weights is None
    assert "--weight-column" in caplog.text
    assert edges(read(path, weight_column="3")) == [("1", "2", 1700000000), ("2", "3", -5)]


def test_options_name_the_columns(write):
    path = write("e.csv", "cost:b:a:weight\n3:y:x:9\n")
    graph = read(
        path, sep=":", source_column="A", destination_column="b", weight_column="cost", directed=True
    )
    assert edges(graph) == [("x", "y", 3)]
    assert read(write("e.csv", CLEAN), ignore="weight").weights is None


def test_repeated_edges_are_merged_and_counted(write, caplog):
    graph = read(write("e.txt", "1 2\n2 1\n1 2\n3 3\n"))
    assert edges(graph) == [("1", "2"), ("3", "3")]
    assert f"merged {graph.duplicate_edges} repeated edge" in caplog.text
    header = "source,target,weight\n"
    assert edges(read(write("e.csv", header + "a,b,1\na,b,1\nb,a,2\n"))) == [("a", "b", 2)]
    assert edges(read(write("e.csv", header + "a,b,1\nb,a,2\n"))) == [("a", "b", 3)]


def test_encoding(write):
    text = "source,target\na,b\nb,Zürich\n"
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        path = write("e.csv", text.encode(encoding))
        with pytest.raises(LemanError, match="--encoding"):
            read(path)
        assert read(path, encoding=encoding).ids[-1] == "Zürich"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("e.csv", "", {}, "empty"),
        ("e.csv", " \n\n", {}, "empty"),
        ("e.csv", "# nothing here\n", {}, "no rows"),
        ("e.csv", "source,target\n", {}, "no rows"),
        ("e.csv", b"\x89PNG\0\0\xff", {}, "binary"),
        ("e.csv", b"a,b\nb,\xfc\n", {}, "line 2: the text is not UTF-8"),
        ("e.parquet", CLEAN, {}, "cannot be read as Parquet"),
        ("e.xlsx", CLEAN, {}, "cannot be read as a workbook"),
        ("e.csv", '# c\n\nsource,target\n"a\nb",c\n\nc,d,e\n', {}, "line 7: 3 cells, where line 3 has 2"),
        ("e.csv", "a b,c\nd e,f\ng h\n", {}, "line 3: 1 cell"),
        ("e.txt", "0 1\n1 2 5\n2 3 5\n", {}, "line 2: 3 cells"),
        ("e.csv", 'source,target\na,"b\nb,c\nc,d\n', {}, "line 2: a double quote"),
        ("e.csv", "source,target\n\n,\na,b\nc,\n", {}, "line 5, column 'target'"),
        ("e.csv", CLEAN + "c,d,\n", {}, "line 4, column 'weight'.*empty"),
        ("e.csv", CLEAN + "c,d,nan\n", {}, "line 4, column 'weight'.*'nan'"),
        ("e.csv", CLEAN + "c,d,inf\n", {}, "line 4, column 'weight'.*'inf'"),
        ("e.csv", "a\nb\n", {}, "two columns.*--sep"),
        ("e.csv", "source,target,source\na,b,c\n", {}, "repeats 'source'"),
        ("e.csv", CLEAN, {"ignore": ["wieght"]}, "Did you mean 'weight'"),
        ("e.csv", CLEAN, {"source_column": "source", "weight_column": "source"}, "again by --weight-column"),
        ("e.csv", CLEAN, {"target": "label"}, "--target does not apply.*--nodes"),
        ("e.csv", ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", {}, "adjacency matrix"),
        ("e.mtx", "3 3 1\n1 2 1\n", {}, "Matrix Market"),
        ("e.txt", "%%MatrixMarket matrix\n3 3 1\n1 2 1\n", {}, "Matrix Market"),
        ("e.txt", "*Vertices 2\n1 a\n2 b\n", {}, "Pajek"),
    ],
)
def test_errors_name_the_file_and_the_cause(write, name, content, options, message):
    path = write(name, content)
    with pytest.raises(LemanError, match=message) as error:
        read(path, **options)
    assert str(error.value).startswith(str(path))


def test_bad_paths_and_options(write, tmp_path):
    path = write("e.csv", CLEAN)
    for arguments, message in [
        ({"path": tmp_path / "absent.csv"}, "no such file"),
        ({"path": tmp_path}, "is a folder"),
        ({"path": path, "nodes": tmp_path}, "is a folder"),
        ({"path": path, "sep": "::"}, "--sep"),
        ({"path": path, "encoding": "klingon"}, "no such encoding"),
    ]:
        with pytest.raises(LemanError, match=message):
            read(**arguments)


def test_a_file_of_many_blocks(write, monkeypatch):
    monkeypatch.setattr("leman.io.delimited._BLOCK_BYTES", 256)
    graph = read(write("e.csv", "".join(f"n{i},n{i + 1}\n" for i in range(2000))))
    assert graph.ids.tolist() == [f"n{i}" for i in range(2001)]
    assert graph.num_edges == 2000


def test_reading_text_loads_no_heavy_library(write):
    code = "import sys, leman; leman.read(sys.argv[1], nodes=sys.argv[2], target='y'); print(*sys.modules)"
    paths = [write("e.csv", CLEAN), write("n.csv", "id,x,c,y\na,NA,p,1\nb,2,q,\n")]
    modules = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    assert {"pandas", "torch", "numba", "sklearn"}.isdisjoint(modules.stdout.split())


TEXT = st.text(st.sampled_from("ab01.,;|#% \t\"'\n-é字"), min_size=1, max_size=5).filter(
    lambda s: s == s.strip()
)


@given(
    rows=st.dictionaries(st.tuples(TEXT, TEXT), st.floats(-1e9, 1e9), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    preamble=st.sampled_from(["", "# a comment\n", "A title\n\n"]),
)
def test_what_csv_writes_is_read_back(tmp_path, rows, separator, line_end, quoting, preamble):
    expected = [(*ends, weight) for ends, weight in rows.items()]
    path = tmp_path / "e.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(preamble)
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([("source", "target", "weight"), *expected])
    assert edges(read(path, directed=True)) == sorted(expected)


@given(
    pairs=st.sets(st.tuples(st.integers(0, 10**20), st.integers(0, 50)), min_size=1, max_size=8),
    separator=st.sampled_from([" ", "\t", "   ", " \t", ",", ", ", ";"]),
)
def test_numbers_without_a_header_are_read_back(write, pairs, separator):
    path = write("e.txt", "".join(f"{a}{separator}{b}\n" for a, b in pairs))
    assert edges(read(path, directed=True)) == sorted((str(a), str(b)) for a, b in pairs)


@given(st.text(st.sampled_from('ab1,;# \t"\r\n'), max_size=30))
def test_any_text_is_read_or_refused_plainly(write, text):
    path = write("e.csv", text)
    with contextlib.suppress(LemanError):
        assert read(path).num_nodes > 0
