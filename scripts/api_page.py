"""Rewrite docs/reference/api.md from the docstrings: `python scripts/api_page.py`.

The page is its own list of contents. Under a heading such as "## `cwcc.analysis`: …", each "### `name`" gets
that name's signature and docstring.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "api.md"


def _signature(name: str, value: object) -> str:
    if not callable(value) or (isinstance(value, type) and issubclass(value, Exception)):
        return ""
    parameters = []
    for each in inspect.signature(value).parameters.values():
        unreadable = inspect.isfunction(each.default) or len(repr(each.default)) > 40
        parameters.append(each.replace(annotation=each.empty, default=... if unreadable else each.default))
    signature = str(inspect.Signature(parameters)).replace("Ellipsis", "...")
    return f"```python\n{name}{signature}\n```\n\n"


def _markdown(docstring: str) -> str:
    """Turn the sections of a docstring (Args, Returns, …) into paragraphs and lists."""
    text, *sections = re.split(r"^(Args|Returns|Raises|Examples):\n", docstring, flags=re.MULTILINE)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        body = re.sub(r"^    ([*\w]+): ", r"- `\1`: ", body, flags=re.MULTILINE)
        text += f"**{title}**\n\n" + re.sub(r"^    ", "", body, flags=re.MULTILINE)
    return re.sub(r"(^>>> .*(\n.+)*)", r"```pycon\n\1\n```", text, flags=re.MULTILINE)


def rewritten(page: str) -> str:
    """Return `page` with the text under each name's heading made anew."""
    parts = re.split(r"^(?=###? `)", page, flags=re.MULTILINE)
    for index, part in enumerate(parts[1:], start=1):
        name = part.split("`")[1]
        if part.startswith("## "):
            module = import_module(name)
        elif not name.isupper():  # a constant has no docstring, so it keeps the page's own text
            value = getattr(module, name)
            parts[index] = f"### `{name}`\n\n{_signature(name, value)}{_markdown(inspect.getdoc(value))}\n\n"
    return "".join(parts).rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
