"""Running a frozen copy of a user's code.

Its modules live under a package named for the copy's digest. So two versions of one file can be loaded side
by side, and neither is confused with the file as it is today.
"""

import builtins
import linecache
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from functools import partial, reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np

from cwcc.custom.source import NEVER_COPIED, TARGET, Source, is_installed
from cwcc.errors import InputError

PACKAGE = "cwcc_own_"
Observer = Callable[[ModuleType], AbstractContextManager[Any]]  # a context for each module's own code


class _Importer(MetaPathFinder, Loader):
    def __init__(self, source: Source, observer: Observer) -> None:
        self._source, self._observer, self.package = source, observer, PACKAGE + source.digest
        self._modules: dict[str, ModuleType] = {}

    def activate(self) -> None:
        """Make the package's name stand for this import of the copy, and for no other."""
        if self in sys.meta_path:
            return
        for name in [name for name in sys.modules if name.partition(".")[0] == self.package]:
            del sys.modules[name]
        sys.modules.update(self._modules)
        others = [finder for finder in sys.meta_path if getattr(finder, "package", None) != self.package]
        sys.meta_path[:] = [self, *others]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != self.package:
            return None
        if not module:
            return ModuleSpec(name, self, is_package=True)
        file = self._source.file_of(module)
        return ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py")) if file else None

    def exec_module(self, module: ModuleType) -> None:
        self._modules[module.__name__] = module
        file = module.__spec__ and module.__spec__.origin
        if not file:
            return
        text, name = self._source.files[file], f"{self.package}/{file}"
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name  # for tracebacks
        vars(module).update(
            __file__=self._source.origins.get(file, name),
            __builtins__=vars(builtins) | {"__import__": self._import},
        )
        with self._observer(module):
            exec(compile(text, name, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """What an import statement does inside the copy."""
        self.activate()
        top = name.partition(".")[0]
        if not level and self._source.file_of(top):
            module = __import__(f"{self.package}.{name}", fromlist=fromlist)
            return module if fromlist else getattr(module, top)
        module = __import__(name, globals, locals, fromlist, level)
        if _uncopied_file(module):
            raise InputError(f"{top} is not where its edits can be followed: put its directory on PYTHONPATH")
        return module

    def resolve(self, target: str) -> Any:
        names = target.split(".")
        modules = [n for n in range(1, len(names)) if self._source.file_of(".".join(names[:n]))]
        if not modules:
            return resolve_name(target)
        module = import_module(".".join([self.package, *names[: modules[-1]]]))
        return reduce(getattr, names[modules[-1] :], module)

    def instantiate(self, node: Any) -> Any:
        """As `hydra.utils.instantiate`, which could only import the files as they are today."""
        if isinstance(node, list):
            return [self.instantiate(item) for item in node]
        if not isinstance(node, dict):
            return node
        settings = {key: value for key, value in node.items() if key not in ("_convert_", "_recursive_")}
        if node.get("_recursive_", True):
            settings = {key: self.instantiate(value) for key, value in settings.items()}
        if TARGET not in settings:
            return settings
        function, later = self.resolve(settings.pop(TARGET)), settings.pop("_partial_", False)
        bound = partial(function, *settings.pop("_args_", ()), **settings)
        return bound if later else bound()


def _uncopied_file(module: object) -> Path | None:
    """The file of a module that is a user's own, but was imported from outside the copy."""
    names = getattr(module, "__dict__", {})
    file, top = names.get("__file__"), str(names.get("__name__")).partition(".")[0]
    if top in NEVER_COPIED or top.startswith(PACKAGE) or not isinstance(file, str):
        return None
    return Path(file) if file.endswith(".py") and not is_installed(file) else None


def bind(source: Source, node: Mapping[str, Any], observer: Observer = nullcontext) -> partial[Any]:
    """Return the `_target_` of a config `node`, from the copy `source`, with the node's arguments filled in.

    Modules run afresh, so no global carries over from an earlier run. The outermost node may be marked
    `_partial_`, as is usual for one that its caller completes.
    """
    importer = _Importer(source, observer)
    importer.activate()
    return importer.instantiate({**node, "_partial_": True})


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's global generators, and put them back afterwards."""
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


@contextmanager
def blamed(part: str, target: str, source: Source | None) -> Iterator[None]:
    """Turn any error in a user's code into a one-line `InputError` naming `part`, `target` and the line."""
    assert source
    loaded = set(sys.modules)
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            yield
        homes = {Path(origin).parents[name.count("/")] for name, origin in source.origins.items()}
        for name in sys.modules.keys() - loaded:
            file = _uncopied_file(sys.modules[name])
            if file and not homes.isdisjoint(file.parents):
                raise InputError(f"edits to {name} cannot be followed: load it with an import statement")
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(PACKAGE)]
        place = f" ({frames[-1].filename.partition('/')[2]}, line {frames[-1].lineno})" if frames else ""
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        cause = cause.replace(f"{PACKAGE}{source.digest}.", "").strip().partition("\n")[0]
        raise InputError(f"{part}.{TARGET}={target}: {cause}{place}") from None
