import runpy
from pathlib import Path

import pytest

import cwcc
from cwcc import analysis


@pytest.mark.extended
def test_the_api_page_has_every_public_name_with_its_present_docstring():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "api_page.py"))
    page = script["PAGE"].read_text("utf-8")
    assert [name for name in [*cwcc.__all__, *analysis.__all__] if f"### `{name}`" not in page] == []
    assert script["rewritten"](page) == page, "run python scripts/api_page.py"
