import pytest

from cwcc.tasks.formats import read_examples


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a file of the given name."""
    folder = tmp_path_factory.mktemp("formats")

    def read(content, name="data.txt"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(folder / name)[0]

    return read
