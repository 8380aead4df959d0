import pytest

from tests.cli.conftest import run  # noqa: F401


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
