import pytest

from cwcc.tasks.additive import Additive
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.chain import Chain
from cwcc.tasks.files import FilesTask
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan

SCAN = pytest.param("scan", marks=pytest.mark.extended)
LONG = " ".join("abc"[i * i % 3] for i in range(450))  # more rows than the native engine takes at once
RAGGED = [
    "IN: a OUT: x",
    "IN: a OUT: x y",  # the line above is a prefix of this one,
    "IN: a OUT: x y",  # which is repeated,
    "IN: a OUT: y",  # and contradicted
    "IN: a b OUT: x y z x y z",
    "IN: a b c a OUT: z",
    "IN: a b OUT: y",
    "IN: c OUT: a b c a b c a b c a b c a b c a b c a b",
]


@pytest.fixture(scope="session")
def files_task(tmp_path_factory):
    def read(lines):
        directory = tmp_path_factory.mktemp("data")
        (directory / "train.txt").write_text("\n".join(lines))
        (directory / "test.txt").write_text("IN: b OUT: x\nIN: b a OUT: y z\n")
        return FilesTask.read(directory / "train.txt", directory / "test.txt")

    return read


@pytest.fixture(scope="session", params=["anchor", "chain", "additive", "modular", SCAN, "ragged"])
def task(request, files_task):
    if request.param == "ragged":
        return files_task(RAGGED)
    tasks = {
        "anchor": Anchor(),
        "chain": Chain(5, 3),
        "additive": Additive(train_examples=200, test_examples=50),
        "modular": Modular(modulus=19),
    }
    return tasks.get(request.param) or Scan()


@pytest.fixture(scope="session")
def long_task(files_task):
    return files_task([*RAGGED, f"IN: a OUT: {LONG}", f"IN: {LONG} OUT: x"])
