import shlex
import shutil
from pathlib import Path

import pytest

from cwcc.config.request import read_request
from cwcc.errors import InputError


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.getbasetemp() / "config"
    directory.mkdir()
    monkeypatch.chdir(directory)
    yield
    shutil.rmtree(directory)


@pytest.fixture
def ask():
    return lambda line: read_request(shlex.split(line))


@pytest.fixture
def specs(ask):
    return lambda line: [member.spec for sweep in ask(line).sweeps for member in sweep.members]


@pytest.fixture
def refused(ask):
    """Checks that a command is refused in one line, which matches the pattern `cause`."""

    def check(line, cause):
        with pytest.raises(InputError, match=cause) as caught:
            ask(line)
        assert "\n" not in str(caught.value)

    return check


@pytest.fixture
def write():
    """Writes a file into the config directory `my`."""

    def write_file(name, content):
        path = Path.cwd() / "my" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def mine(write):
    """Writes the preset `mine`, and returns the words that choose it."""

    def choose(content):
        write("experiment/mine.yaml", content)
        return "--config-dir my +experiment=mine "

    return choose
