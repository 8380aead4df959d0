import csv
import os
import stat
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leman.errors import LemanError
from leman.io import atomic_path, check_table_path, check_writable, write_table


def objects(*values):
    return np.array(values, object)


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, LemanError)]
)
def test_a_failure_leaves_the_earlier_output(write, tmp_path, failure, raised):
    path = write("out.csv", "earlier")

    def fail():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(raised):
        fail()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_permissions_and_links(write, tmp_path):
    link, real = tmp_path / "link", tmp_path / "real"
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
        temporary.chmod(0o600)
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert real.stat().st_mode == write("plain", "").stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_table_path(pipe)
    write_table({"x": np.arange(2)}, pipe)
    assert os.read(reader, 100) == b"x\n0\n1\n"
    assert stat.S_ISFIFO(pipe.stat().st_mode)
    os.close(reader)


def test_redirected_standard_output_keeps_its_order(tmp_path):
    code = "import leman.io; print('a'); leman.io.write_table({'x': [1]}, '/dev/stdout'); print('b')"
    with (tmp_path / "out").open("w") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, check=True)
    assert (tmp_path / "out").read_text() == "a\nx\n1\nb\n"


def test_bad_paths_are_found_up_front(write, tmp_path):
    source, part = write("in.csv", "a"), write("set/T_A.txt", "")
    for path, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "absent" / "out.csv", "does not exist"),
        (tmp_path / ("x" * 300), "too long"),
        (tmp_path / "set" / ".." / "in.csv", "is an input"),
        (part, "is an input"),
    ]:
        with pytest.raises(LemanError, match=message):
            check_writable(path, inputs=[source, part.parent])
    with pytest.raises(LemanError, match="must end in"):
        check_table_path(tmp_path / "out.xlsx")
    check_table_path(tmp_path / "out.CSV", [source])
    assert set(tmp_path.iterdir()) == {source, part.parent}


def test_minimal_quoting_on_standard_output(capsys):
    write_table({"id": objects("a b", 'c,"', 3, None), "p": np.array([0.1, 1, np.nan, 2], np.float32)}, None)
    assert capsys.readouterr().out == 'id,p\na b,0.1\n"c,""",1\n3,\n,2\n'


def test_formulas_are_defused_except_in_parquet(tmp_path, caplog):
    columns = {"=h": objects("=1+1", "+f(x)", "-a|b", "@s!x", "@name", "-5"), "n": -np.arange(6)}
    write_table(columns, tmp_path / "t.tsv")
    written = [line.split("\t")[0] for line in (tmp_path / "t.tsv").read_text().splitlines()]
    assert written == ["'=h", "'=1+1", "'+f(x)", "'-a|b", "'@s!x", "@name", "-5"]
    assert "5 cells" in caplog.text
    write_table(columns, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == {name: list(v) for name, v in columns.items()}


@given(st.lists(st.text(st.sampled_from('a,\t" \r\né'), max_size=4), max_size=5))
def test_csv_reads_back_what_is_written(tmp_path, values):
    write_table({"x": objects(*values)}, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [[value] for value in ["x", *values]]
