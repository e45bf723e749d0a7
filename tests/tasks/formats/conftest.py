import pytest

from cwcc.tasks.formats import read_examples
from cwcc.tasks.formats.options import ReadOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a file of the given name, with the given task.* options."""
    folder = tmp_path_factory.mktemp("formats")

    def read(content, name="data.txt", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples([[folder / name]], ReadOptions.parse(**options))[0]

    return read
