"""Everything that cwcc takes from Hydra's private API. After an upgrade of Hydra, check this module."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig

from cwcc.config.ranges import make_range, sort_range
from cwcc.config.yaml_files import SUFFIXES, find_file, load_config, read_text


class _Files(FileConfigSource):
    """Hydra's source of config files, which here reads them however an editor saved them."""

    def _normalize_file_name(self, filename: str) -> str:  # type: ignore[override]
        found = find_file([Path(self.path)], filename)
        return filename if filename.endswith(SUFFIXES) else filename + (found.suffix if found else ".yaml")

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        text = read_text(path)
        config, header = load_config(path, text), self._get_header_dict(text)
        return ConfigResult(self.provider, f"file://{self.path}", config, header)


class _Repository(ConfigRepository):
    def initialize_sources(self, config_search_path: ConfigSearchPath) -> None:
        super().initialize_sources(config_search_path)
        self.sources = [
            _Files(source.provider, source.path) if source.scheme() == "file" else source
            for source in self.sources
        ]


def open_hydra(built_in: Path, directories: Sequence[Path]) -> Hydra:
    """Return a Hydra that looks for config files in the user's `directories`, and then in `built_in`."""
    version.setbase("1.3")
    search_path = create_config_search_path(f"file://{built_in}")
    for directory in directories:
        search_path.prepend("command-line", f"file://{directory}", SearchPathQuery(provider="main"))
    loader = ConfigLoaderImpl(search_path)
    loader.repository = _Repository(search_path)
    return Hydra("cwcc", loader)


def make_parser() -> OverridesParser:
    """Return Hydra's parser of overrides, with our `range`, and our `sort` for ranges."""
    parser = OverridesParser.create()
    functions, sort = parser.functions.functions, parser.functions.functions["sort"]

    def exact_sort(*values: Any, reverse: bool = False, **named: Any) -> Any:
        given = [*values, *named.values()]
        if len(given) == 1 and isinstance(given[0], RangeSweep):
            return sort_range(given[0], reverse)
        return sort(*values, reverse=reverse, **named)

    functions |= {"range": make_range, "sort": exact_sort}
    # Without annotations, Hydra leaves it to `Span.read` to check the bounds.
    signature = inspect.signature(make_range)
    parser.functions.definitions["range"] = signature.replace(
        parameters=[each.replace(annotation=each.empty) for each in signature.parameters.values()]
    )
    return parser


def make_callbacks(config: DictConfig) -> Any:
    """Return Hydra's caller of the callbacks in `config`. It turns their exceptions into warnings."""
    return Callbacks(config)


def unquoted(value: Any) -> Any:
    """Return one value of a parsed sweep as plain Python data."""
    return Override._convert_value(value)
