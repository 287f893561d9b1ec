"""Loads an answer's module, and the local modules that it imports, as they were last saved."""

import importlib
import importlib.util
import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from tensorschool.checking.observing.learner_code import is_library


class _SourceLoader(SourceFileLoader):
    """Neither reads nor writes a .pyc file, which misses two saves within one second."""

    def get_code(self, fullname: str) -> CodeType:
        linecache.cache.pop(self.path, None)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _LocalFinder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        for place in [str(self.folder)] if path is None else path:
            if Path(place).is_relative_to(self.folder) and not is_library(place):
                spec = FileFinder(place, (_SourceLoader, [".py"])).find_spec(name)
                if spec and spec.loader:
                    return spec
        return None


def _take_out_local_modules(folder: Path) -> dict[str, ModuleType]:
    """Removes from `sys.modules` what the folder has a file for, apart from installed modules."""
    names = {path.stem for path in folder.iterdir()} - {"__main__"}
    local = {name for name in names & sys.modules.keys() if not _is_installed(sys.modules[name])}
    taken = [name for name in sys.modules if name.partition(".")[0] in local]
    return {name: sys.modules.pop(name) for name in taken}


def _is_installed(module: ModuleType) -> bool:
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return all(is_library(place) for place in places if place)


@contextmanager
def fresh_imports(folder: Path) -> Iterator[None]:
    """Inside the block, importing one of the folder's modules reads its source again."""
    folder = folder.absolute()
    earlier, path, finder = _take_out_local_modules(folder), sys.path[:], _LocalFinder(folder)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = path
        sys.meta_path.remove(finder)
        _take_out_local_modules(folder)
        sys.modules.update(earlier)


def load(file: Path) -> ModuleType:
    """Runs the file as a module. Call it inside `fresh_imports`."""
    name, path = file.stem, str(file.absolute())
    loader = _SourceLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)  # an installed module of this name stays in place
    loader.exec_module(module)
    return module
