import gc
import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and the processes that they start inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each collection walks through all of torch and pandas


@pytest.fixture(scope="session", autouse=True)
def _shared_catalogs():
    """Composing takes much of a test's time, so commands with the same group files share a catalog."""
    from cwcc.config import layout

    make = layout.Catalog
    kept = cache(lambda directories, name, search, _files: make(directories, name, search))

    def shared(directories, name, search):
        folders = [Path(each).absolute() for each in directories]
        paths = [path for folder in folders for path in folder.rglob("*.y*ml")]
        files = [(path, path.read_bytes()) for path in paths if path.parent.name != "experiment"]
        catalog = kept(tuple(directories), name, tuple(search), (*folders, *files))
        if directories:
            catalog.options.cache_clear()
        return catalog

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "Catalog", shared)
        yield
