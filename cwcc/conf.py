"""Makes `cwcc.conf` the package of config files in a checkout, where `conf/` lies beside `cwcc/`.

Hydra's `initialize_config_module("cwcc.conf")` needs that. A wheel holds the folder as `cwcc/conf/`, and
Python then imports the folder in place of this file.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).resolve().parents[1] / "conf" / "__init__.py")
assert _spec is not None
sys.modules[__name__] = module_from_spec(_spec)
