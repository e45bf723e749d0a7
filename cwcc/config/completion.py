"""Tab completion, through Hydra's flag `-sc`.

Hydra's own script recognizes only `python file.py`, and its answers fail after a sweep or a preset.
"""

import os
from collections.abc import Sequence

from cwcc.config.arguments import parse_arguments
from cwcc.config.keys import RECIPE
from cwcc.config.layout import read_layout
from cwcc.errors import InputError

_INSTALL = """\
_cwcc_complete() {
    [[ "${COMP_WORDS[1]} ${COMP_WORDS[2]}" == "-m cwcc.train" ]] || return 0
    local line="${COMP_LINE:0:COMP_POINT}"
    read -ra COMPREPLY < <(COMP_LINE="$line" "${COMP_WORDS[0]}" -m cwcc.train -sc query=bash)
    if [[ "$COMP_WORDBREAKS" == *=* && "${line##* }" == *=* ]]; then
        COMPREPLY=("${COMPREPLY[@]#*=}")  # the shell replaces only what follows the =
    fi
}
complete -o nospace -o default -F _cwcc_complete python python3"""
_UNINSTALL = "complete -r python python3; unset -f _cwcc_complete"


def complete(line: str) -> list[str]:
    """Return the ways to continue the last word of `line`, which is what follows `cwcc.train`."""
    *earlier, word = line.split(" ")
    try:
        layout = read_layout(parse_arguments(" ".join(earlier).split()))
    except InputError:  # the line is not whole yet
        layout = read_layout(parse_arguments([]))
    groups = [*layout.catalog.groups, "experiment", "hydra/launcher"]
    bare = word.lstrip("+~")
    key, equals, _ = bare.partition("=")
    if equals:
        done = bare[: max(bare.rfind(","), len(key)) + 1]
        words = [done + option for option in layout.catalog.options(key)]
    else:
        keys = [key for grid in layout.all_grids for key in grid.defaults if not key.startswith(RECIPE)]
        words = [f"{name}=" for name in groups + keys]
    return sorted({word.removesuffix(bare) + each for each in words if each.startswith(bare)})


def shell_completion(words: Sequence[str]) -> str:
    """Return what `-sc` prints for `words`: `install=bash`, `uninstall=bash` or `query=bash`."""
    action = " ".join(words)
    if action == "query=bash":
        return " ".join(complete(os.environ.get("COMP_LINE", "").partition("cwcc.train")[2]))
    if action not in ("install=bash", "uninstall=bash"):
        raise InputError(f"-sc takes install=bash or uninstall=bash, not {action!r}")
    return _INSTALL if action == "install=bash" else _UNINSTALL
