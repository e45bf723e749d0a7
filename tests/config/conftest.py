import shlex
from functools import cache

import pytest

from cwcc.config import layout
from cwcc.config.catalog import Catalog
from cwcc.config.request import read_request


@cache
def _built_in_catalog():
    return Catalog([], "config", [])


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path, monkeypatch):
    """Also composes the built-in files once for all tests, which saves most of their time."""
    monkeypatch.chdir(tmp_path)

    def catalog(directories, name, search):
        built_in = not directories and not search and name == "config"
        return _built_in_catalog() if built_in else Catalog(directories, name, search)

    monkeypatch.setattr(layout, "Catalog", catalog)


@pytest.fixture
def ask():
    return lambda line: read_request(shlex.split(line))


@pytest.fixture
def specs(ask):
    return lambda line: [member.spec for sweep in ask(line).sweeps for member in sweep.members]


@pytest.fixture
def arms(ask):
    """The distinct schedules of each arm, in order."""

    def schedules(line):
        found = {}
        for member in ask(line).sweeps[0].members:
            found.setdefault(member.arm, {})[member.spec.schedule] = None
        return {arm: list(each) for arm, each in found.items()}

    return schedules


@pytest.fixture
def write(tmp_path):
    """Writes a file into the config directory `my`."""

    def write_file(name, content):
        path = tmp_path / "my" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
