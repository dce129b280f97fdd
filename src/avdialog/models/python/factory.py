"""The user's own object: finds its factory, by `python:` spec or entry point, and calls it."""

import inspect
import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from numbers import Real
from pathlib import Path, PurePath
from typing import Any, ClassVar, Protocol

from avdialog.base.errors import InputError, first_line
from avdialog.base.imports import import_python_file, installed_entry_points
from avdialog.base.progress import print_status
from avdialog.base.readers import file_digest
from avdialog.base.writers import digest
from avdialog.models.loaded import load_once
from avdialog.models.python.calls import redact_keys
from avdialog.models.python.interface import DuplexModel, TurnModel
from avdialog.models.settings import PluginSettings


class CodeSettings(Protocol):
    """The settings that name the user's factory, for a model, a voice or a recogniser."""

    PLUGIN_GROUP: ClassVar[str]

    @property
    def model(self) -> str: ...
    @property
    def prefix(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def options(self) -> Mapping[str, Any]: ...


def plugin_prefixes(group: str) -> list[str]:
    """Return the prefixes that installed packages register in `group`. This imports nothing."""
    return sorted(installed_entry_points(group).names)


def find_plugin(group: str, prefix: str) -> EntryPoint:
    """Return the entry point of a registered prefix, or raise if several packages claim it."""
    entry, *others = installed_entry_points(group).select(name=prefix)
    if others:
        packages = " and ".join(sorted(map(package_of, (entry, *others))))
        raise InputError(
            f'the prefix "{prefix}" in {group} is registered by {packages}.',
            "uninstall all but one of them.",
        )
    return entry


def package_of(entry: EntryPoint) -> str:
    """Return the name and version of the package that registered an entry point."""
    assert entry.dist is not None
    return f"{entry.dist.name} {entry.dist.version}"


def make_object(settings: CodeSettings, *, streams: bool = False) -> Any:
    """Call the user's factory. It must return a callable or, with `streams`, a duplex object."""
    if settings.PLUGIN_GROUP:
        entry = find_plugin(settings.PLUGIN_GROUP, settings.prefix)
        name, make = entry.value, partial(_make_plugin, entry, settings)
    else:
        where, name = _locate_factory(settings)
        make = partial(_call_factory, where, name, settings)
    built = load_once(settings.model, (settings.PLUGIN_GROUP, settings.options), make)
    if not (callable(built) or (streams and is_duplex(built))):
        raise InputError(
            f"{settings.model}: {name}() returned {type(built).__name__}, which cannot be called.",
            "return a function, or an object with __call__, from messages to text.",
        )
    return built


def make_function(settings: CodeSettings, signature: str) -> Any:
    """Call the factory of a function that is not a model. Errors name its `signature`."""
    try:
        return make_object(settings)
    except InputError as error:
        if settings.PLUGIN_GROUP:
            raise
        raise InputError(
            error.problem,
            f"check that the module imports, and that the factory returns {signature}.",
        ) from error


def is_duplex(built: Any) -> bool:
    return callable(getattr(built, "start", None))


def stated_revision(built: Any) -> str | None:
    """Return the revision of the weights that the user's object declares, if any."""
    revision = getattr(built, "revision", None)
    if isinstance(revision, str | Real | PurePath) and not isinstance(revision, bool):
        return str(revision).strip() or None
    if revision is not None:
        print_status(
            f"warning: `revision` is {type(revision).__name__}, not text, so it states nothing."
        )
    return None


def code_hash(settings: CodeSettings) -> str | None:
    """Return a hash of the factory's source file, or None if it has no file. This imports nothing.

    A plug-in's hash covers its package's version too.
    """
    if settings.PLUGIN_GROUP:
        entry = find_plugin(settings.PLUGIN_GROUP, settings.prefix)
        module = entry.value.partition(":")[0].strip()
        return digest([package_of(entry), entry.value, _source_hash(module)])[:16]
    return _source_hash(_locate_factory(settings)[0])


def definition_of(instance: Any) -> Any:
    """Return the function or class that defines a callable or a duplex object."""
    while isinstance(instance, partial):
        instance = instance.func
    return instance if inspect.isroutine(instance) else type(instance)


def object_hash(instance: Any) -> str | None:
    """Return a hash of the source of an object in memory and of its file, or None without one."""
    definition = definition_of(instance)
    try:
        lines, start = inspect.findsource(definition)
    except (OSError, TypeError):
        return None
    return digest([lines, start])


def _source_hash(where: str) -> str | None:
    try:
        spec = None if where.endswith(".py") else _find_module(where)
        source = Path(spec.origin or "" if spec else where).expanduser()
        return file_digest(source)[:16]
    except (ImportError, ValueError, OSError):
        return None


def _find_module(name: str) -> ModuleSpec | None:
    """Find a module without importing its parent packages, as `find_spec` would."""
    parent, _, last = name.rpartition(".")
    if not parent or parent in sys.modules:
        return find_spec(name)
    package = _find_module(parent)
    folders = list(package.submodule_search_locations or ()) if package else []
    spec = PathFinder.find_spec(last, folders)
    if spec and spec.origin is None:  # a namespace package would look for itself on sys.path
        spec.submodule_search_locations = [str(Path(folder, last)) for folder in folders]
    return spec


def _locate_factory(settings: CodeSettings) -> tuple[str, str]:
    where, _, name = settings.target.rpartition(":")
    if not where or not name:
        raise InputError(f'"{settings.model}" names no factory.', "write python:MODULE:FACTORY.")
    # A console script, unlike `python`, does not look for modules in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return where, name


def _call_factory(where: str, name: str, settings: CodeSettings) -> Any:
    try:
        module = import_python_file(Path(where)) if where.endswith(".py") else import_module(where)
        return getattr(module, name)(**settings.options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{settings.model} could not be made: {redact_keys(first_line(error))}",
            f"check that {where} imports from here, and that {name}() returns the model.",
        ) from error


def _make_plugin(entry: EntryPoint, settings: CodeSettings) -> Any:
    about = f"{settings.model} ({entry.value}, from {package_of(entry)})"
    try:
        factory = entry.load()
    except Exception as error:
        raise InputError(
            f"{about} cannot be loaded: {first_line(error)}", "mend or reinstall that package."
        ) from error
    is_model = isinstance(factory, type) and issubclass(factory, TurnModel | DuplexModel)
    if isinstance(settings, PluginSettings) and not is_model:
        raise InputError(
            f"{about} is no subclass of avdialog.TurnModel or avdialog.DuplexModel.",
            "correct the class or its entry point.",
        )
    try:
        return factory(settings.target, **settings.options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{about} could not be made: {redact_keys(first_line(error))}",
            "check its name and [options] against that package's documentation.",
        ) from error
