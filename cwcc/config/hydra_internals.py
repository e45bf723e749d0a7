"""What cwcc takes from Hydra's private API. After an upgrade of Hydra, check this module."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from cwcc.config.ranges import make_range
from cwcc.config.yaml_files import load, read_text


class _Files(FileConfigSource):
    """Hydra's source of config files, which here reads them however an editor saved them."""

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        text = read_text(path)
        config = OmegaConf.create(load(path, text))
        return ConfigResult(self.provider, self.full_path(), config, self._get_header_dict(text))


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


@cache
def override_parser() -> OverridesParser:
    """Return Hydra's parser of overrides, with our `range`."""
    parser = OverridesParser.create()
    del parser.functions.definitions["range"]
    parser.functions.register("range", make_range)
    return parser
