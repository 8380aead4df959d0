import sys

import pytest
import torch

import leman
from leman import LemanError, ops
from leman.cli import main
from leman.datasets import communities
from leman.ops.devices import find_device


@pytest.fixture
def machine(monkeypatch):
    def machine(built, gpus):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)

    return machine


@pytest.mark.parametrize(
    ("name", "gpus", "expected"),
    [("auto", 0, "cpu"), ("auto", 1, "cuda:0"), ("cuda:1", 2, "cuda:1"), (torch.device("cpu"), 1, "cpu")],
)
def test_names(machine, name, gpus, expected):
    machine(True, gpus)
    assert find_device(name) == torch.device(expected)


@pytest.mark.parametrize(
    ("name", "built", "gpus", "message"),
    [
        ("cuda", False, 0, "built without CUDA.*--device cpu"),
        ("cuda", True, 0, "finds no GPU.*--device cpu"),
        ("cuda:2", True, 2, "choose from cuda:0, cuda:1"),
        ("gpu", True, 1, "must be cpu, cuda"),
    ],
)
@pytest.mark.parametrize("kind", [leman.NodeClassifier, leman.LinkPredictor, leman.GraLSP])
def test_a_gpu_that_is_not_there_names_a_way_forward(machine, kind, name, built, gpus, message):
    machine(built, gpus)
    with pytest.raises(LemanError, match=message):
        kind(device=name).fit(communities(200))


@pytest.mark.parametrize("command", [["fit"], ["embed"], ["predict", "m.leman"]])
def test_commands_say_so_before_they_read_anything(machine, command, capsys):
    machine(True, 0)
    with pytest.raises(SystemExit, match="2"):
        main([*command, "missing.csv", "--device", "cuda"])
    assert "finds no GPU" in capsys.readouterr().err


def test_selecting_the_kernels_without_triton_is_a_plain_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(LemanError, match="need the package triton"):
        ops.use_triton()
