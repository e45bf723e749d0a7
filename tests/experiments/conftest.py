import shutil

import pytest

from experiments.studies.study import PAGES, ROOT


@pytest.fixture
def root(tmp_path):
    """A project that has the pages of findings, and no results."""
    shutil.copytree(ROOT / PAGES, tmp_path / PAGES, ignore=shutil.ignore_patterns("figures"))
    return tmp_path
