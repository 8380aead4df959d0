"""Every download here comes from a server that the test starts on the loopback address."""

import gzip
import hashlib
import io
import json
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pooch
import pytest

from leman import LemanError, datasets
from leman.cli import main
from leman.datasets import catalog, download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(name := self.path[1:])
        if name not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def tu_zip(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for part, text in {
            "A": "1,2\n2,1\n",
            "graph_indicator": "1\n1\n2\n",
            "graph_labels": "0\n1\n",
        }.items():
            archive.writestr(zipfile.ZipInfo(f"{name}/{name}_{part}.txt"), text)
    return content.getvalue()


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.withheld = {"tu/MUTAG.zip": tu_zip("MUTAG")}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("LEMAN_DATA_MIRROR", server.url)
        monkeypatch.setenv("LEMAN_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "HOMES", dict.fromkeys(catalog.HOMES, f"{server.url}/home"))
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def kept():
    return [path.name for path in Path("cache").rglob("*") if path.is_file()]


def test_a_set_is_downloaded_once_and_in_silence(server, capfd, monkeypatch):
    monkeypatch.setattr(pooch.get_logger().handlers[0], "stream", printed := io.StringIO())
    for name in "tu:MUTAG", "mutag", "TU:Mutag":
        assert datasets.load(name).sizes.tolist() == [2, 1]
    assert (server.asked, kept()) == (["tu/MUTAG.zip"], ["MUTAG.zip"])
    assert (*capfd.readouterr(), printed.getvalue()) == ("", "", "")


def test_arguments_overrule_the_environment_and_that_the_defaults(server, tmp_path, monkeypatch):
    server.files = {"other/tu/MUTAG.zip": tu_zip("MUTAG"), "home/MUTAG.zip": tu_zip("MUTAG")}
    assert (
        datasets.fetch("MUTAG", cache="mine", mirror=f"{server.url}/other/") == tmp_path / "mine/tu/MUTAG.zip"
    )
    monkeypatch.delenv("LEMAN_DATA_MIRROR")
    monkeypatch.delenv("LEMAN_DATA")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "system" / name)
    assert datasets.fetch("MUTAG") == tmp_path / "system/leman/tu/MUTAG.zip"
    assert server.asked == [*server.files]


def test_a_checksum_keeps_a_wrong_file_out_and_mends_a_damaged_one(server, monkeypatch):
    right = server.files["tu/MUTAG.zip"]
    monkeypatch.setitem(download.checksums(), "tu/MUTAG.zip", hashlib.sha256(right).hexdigest())
    server.files["tu/MUTAG.zip"] = tu_zip("OTHER")
    with pytest.raises(LemanError, match="does not match its checksum"):
        datasets.fetch("MUTAG")
    assert not kept()
    server.files["tu/MUTAG.zip"] = right
    datasets.fetch("MUTAG").write_bytes(b"damaged")
    assert datasets.fetch("MUTAG").read_bytes() == right


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("MUTAG", "tu/MUTAG.zip", tu_zip("MUTAG")[:-30]),
        ("Tox21", "moleculenet/tox21.csv.gz", gzip.compress(b"a,smiles\n1,C\n")[:-4]),
        ("BACE", "moleculenet/bace.csv", b"\n<!doctype html><title>Log in</title>"),
        ("BACE", "moleculenet/bace.csv", b""),
    ],
    ids=["zip", "gzip", "page", "empty"],
)
def test_without_a_checksum_a_file_must_still_look_whole(server, name, file, content):
    server.files[file] = content
    with pytest.raises(LemanError, match="damaged file or a web page"):
        datasets.fetch(name)
    assert not kept()


def test_an_interrupted_download_leaves_nothing(server, monkeypatch):
    server.withheld = 100
    with pytest.raises(LemanError, match="the connection broke off"):
        datasets.fetch("MUTAG")
    assert not kept()

    def interrupt(self, url, temporary, _):
        Path(temporary).write_bytes(b"PK")
        assert "MUTAG.zip" not in kept()
        raise KeyboardInterrupt

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        datasets.fetch("MUTAG")
    assert not kept()


def test_without_a_network_the_error_says_where_to_put_the_file():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(LemanError, match=r"no connection.*put the file at .*cache.tu.MUTAG\.zip"):
            datasets.load("MUTAG", mirror=mirror)
        Path("cache/tu/MUTAG.zip").write_bytes(tu_zip("MUTAG"))
        assert len(datasets.load("MUTAG", mirror=mirror)) == 2


def test_a_bad_cache_or_mirror_is_named():
    Path("file").touch()
    with pytest.raises(LemanError, match=r"cannot keep MUTAG\.zip in file.*LEMAN_DATA"):
        datasets.fetch("MUTAG", cache="file")
    with pytest.raises(LemanError, match="must be an http or https address"):
        datasets.fetch("MUTAG", mirror="folder")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("planetoid:corra", "Did you mean planetoid:Cora"),
        ("planetoid:esol", "Did you mean moleculenet:ESOL"),
        ("lipo", "Did you mean moleculenet:Lipophilicity"),
        ("planetoid:", "Choose from planetoid:Cora, planetoid:CiteSeer, planetoid:PubMed."),
        ("tu:sets/mine", "there is no public set"),
    ],
)
def test_an_unknown_name_gets_suggestions_and_asks_no_server(server, name, message):
    with pytest.raises(LemanError, match=message):
        datasets.load(name)
    assert not server.asked


def test_an_unlisted_tu_set_is_asked_for(server):
    server.files["tu/Letter-low.zip"] = tu_zip("Letter-low")
    assert len(datasets.load("tu:Letter-low")) == 2
    with pytest.raises(LemanError, match=r"Did you mean tu:MUTAG.*\n.*answered 404"):
        datasets.load("tu:MUTAGG")


def test_commands_take_a_name_with_its_family_unless_it_is_a_path(server, capsys):
    def nodes(name):
        with pytest.raises(SystemExit) as stop:
            main(["info", name, "--json"])
        out, err = capsys.readouterr()
        return err if stop.value.code else json.loads(out)["nodes"]

    assert "no such file" in nodes("MUTAG")
    Path("tu:MUTAG").write_text("1 2\n3 4\n")
    assert (nodes("tu:MUTAG"), server.asked) == (4, [])
    Path("tu:MUTAG").unlink()
    assert nodes("tu:MUTAG") == 3


def test_addresses_and_columns_are_pygs():
    pyg = pytest.importorskip("torch_geometric.datasets")
    homes = pyg.TUDataset.url, pyg.Planetoid.url, pyg.MoleculeNet.url.removesuffix("/{}")
    assert tuple(catalog.HOMES.values()) == homes
    for title, file, _, smiles, targets in pyg.MoleculeNet.names.values():
        known = catalog.find(title)
        expected = [targets] if isinstance(targets, int) else [*range(targets.start, targets.stop)]
        assert (known.files, known.smiles, [*known.targets]) == ((file,), smiles, expected)


def test_the_checksums_are_those_of_the_public_files(server, data):
    server.files = {f"planetoid/{path.name}": path.read_bytes() for path in data.glob("planetoid/*/*")}
    tables = {path.name: path.read_bytes() for path in data.glob("molecules/*")}
    server.files |= {
        "moleculenet/BBBP.csv": tables["BBBP.csv"],
        "moleculenet/delaney-processed.csv": tables["ESOL_delaney-processed.csv"],
        # MoleculeNet's file has a blank line after each row, which this copy has lost.
        "moleculenet/HIV.csv": tables["HIV.csv"].replace(b"\r\n", b"\r\n\n"),
    }
    assert {name: hashlib.sha256(c).hexdigest() for name, c in server.files.items()} == download.checksums()
    assert [datasets.load(name).num_edges for name in ("cora", "citeseer")] == [5278, 4552]


def test_molecules_come_with_their_targets(server, data):
    pytest.importorskip("rdkit")
    server.files = {
        "moleculenet/delaney-processed.csv": (data / "molecules/ESOL_delaney-processed.csv").read_bytes(),
        "moleculenet/bace.csv": b"mol,CID,Class,pIC50\r\n\nCCO,a,1,9.1\r\n\nc1ccccc1,b,0,4.5\r\n\n",
        "moleculenet/SAMPL.csv": b"one\n1\n",
    }
    esol = datasets.load("esol")
    assert (len(esol), esol.target_names) == (1128, ("measured log solubility in mols per litre",))
    assert datasets.load("bace").targets.tolist() == [1, 0]
    assert datasets.load("bace", target="pIC50").targets.tolist() == [9.1, 4.5]
    with pytest.raises(LemanError, match="not the table of moleculenet:FreeSolv"):
        datasets.load("freesolv")
