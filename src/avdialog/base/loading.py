"""Importing a Python file that the user named."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from avdialog.base.errors import InputError
from avdialog.base.writing import digest


def load_file(path: Path) -> ModuleType:
    """Import a Python file under a module name that is unique to its path."""
    path = path.expanduser().resolve()
    spec = spec_from_file_location(f"{path.stem}_{digest(str(path))}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: no such Python file.", "check the path.")
    # Dataclasses and `datasets` look a class's module up by name.
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
