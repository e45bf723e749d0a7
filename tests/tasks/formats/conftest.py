import pytest

from cwcc.tasks.formats import read_files
from cwcc.tasks.formats.columns import ReadOptions
from cwcc.tasks.tokens import Tokenizer


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a file of the given name, and returns its (input, output) pairs as text."""
    folder = tmp_path_factory.mktemp("formats")

    def read(content, name="data.txt", tokens=None, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        sets, _ = read_files({"train": [folder / name]}, ReadOptions(**options), Tokenizer(tokens))
        return [tuple(map(" ".join, each.pair)) for each in sets["train"]]

    return read
