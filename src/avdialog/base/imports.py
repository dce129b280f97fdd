"""Optional extras and their install commands, entry points, and importing a user's file."""

import json
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from avdialog.base.errors import InputError, UnavailableError
from avdialog.base.writers import digest

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoints


#: By extra, the modules that must be importable for it to count as installed.
EXTRAS = {
    "torch": ("torch", "torchcodec", "transformers", "accelerate"),
    "speech": ("silero_vad", "speechmos", "onnxruntime"),
    "speakers": ("resemblyzer",),
    "leaderboard": ("gradio",),
    "piper": ("piper",),
}


def require_modules(extra: str, purpose: str, *modules: str) -> None:
    """Raise, with the install command, unless all of `modules` are installed."""
    if missing := _missing(modules):
        verb = "are" if len(missing) > 1 else "is"
        raise UnavailableError(
            f"{purpose} needs the [{extra}] extra: {', '.join(missing)} {verb} not installed.",
            f"run `{install_command(extra)}`.",
        )


def require_extras(purpose: str, *extras: str) -> None:
    """Raise one error that names all missing extras, so that one install is enough."""
    if missing := [extra for extra in extras if not has_extra(extra)]:
        noun = "extras" if len(missing) > 1 else "extra"
        raise UnavailableError(
            f"{purpose} needs the [{','.join(missing)}] {noun}.",
            f"run `{install_command(*missing)}`.",
        )


def has_extra(extra: str) -> bool:
    return not _missing(EXTRAS[extra])


def install_command(*extras: str) -> str:
    """Return the command that installs `extras` from the same origin as this copy.

    No package index has avdialog under its name.
    """
    installed = _installed()
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url, chosen = origin.get("url", ""), f"[{','.join(extras)}]"
    parts = urlsplit(url)
    path = Path(unquote(parts.path))
    # A query may hold a key, and these messages reach reports.
    if not url or parts.query or (parts.scheme == "file" and not path.exists()):
        core = requirements_for_extras(installed.requires or (), ())
        needed = requirements_for_extras(installed.requires or (), extras)
        return pip_command(*(package for package in needed if package not in core))
    if origin.get("dir_info", {}).get("editable"):
        return pip_command("-e", f"{path}{chosen}")
    if vcs := origin.get("vcs_info"):
        # The same commit, so that a run that is under way resumes with the same code.
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        # Python 3.11's own pip refuses such a URL without a host.
        url = url.replace("+file:///", "+file://localhost/")
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return pip_command(f"avdialog{chosen} @ {url}")


def pip_command(*words: str) -> str:
    """Return a `pip install` command for this environment, even if inactive or made by uv."""
    if find_spec("pip") is None and "uv" in (_installed().read_text("INSTALLER") or ""):
        return shlex.join(["uv", "pip", "install", *words, "--python", sys.executable])
    on_path = Path(shutil.which("pip") or "").parent == Path(sys.executable).parent
    return shlex.join([*([] if on_path else [sys.executable, "-m"]), "pip", "install", *words])


def requirements_for_extras(declared: Collection[str], extras: Collection[str]) -> list[str]:
    """Return the `Requires-Dist` entries that an install of avdialog with `extras` needs."""
    from packaging.requirements import Requirement

    entries = []
    for needed in map(Requirement, declared):
        if needed.marker and "extra" in str(needed.marker):
            if not any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                continue
            needed.marker = None
        is_self = needed.name == "avdialog"
        entries += requirements_for_extras(declared, needed.extras) if is_self else [str(needed)]
    return list(dict.fromkeys(entries))


def package_folder(name: str) -> Path:
    """Return the folder of an installed package, without importing it."""
    package = find_spec(name)
    return Path((package and package.origin) or "").parent


def import_python_file(path: Path) -> ModuleType:
    """Import a Python file under a module name that is unique to its path."""
    path = path.expanduser().resolve()
    spec = spec_from_file_location(f"{path.stem}_{digest(str(path))}", path)
    if not path.is_file() or spec is None:
        raise InputError(f"{path}: no such Python file.", "check the path.")
    # Dataclasses and `datasets` look a class's module up by name.
    module = sys.modules[spec.name] = module_from_spec(spec)
    # Not by its loader, whose cached bytecode misses an edit that is made within a second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def installed_entry_points(group: str) -> "EntryPoints":
    """Return what installed packages register in `group`. This imports none of them."""
    return _entry_points(group, tuple(sys.path))


@cache
def _entry_points(group: str, path: tuple[str, ...]) -> "EntryPoints":
    """Read a group once for each `sys.path`, since that reads every package's metadata."""
    from importlib.metadata import entry_points  # which would slow `--help`

    return entry_points(group=group)


def _installed() -> "Distribution":
    from importlib.metadata import distribution  # which would slow `--help`

    return distribution("avdialog")


def _missing(modules: Iterable[str]) -> list[str]:
    return [module for module in modules if find_spec(module) is None]
