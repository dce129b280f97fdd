"""The wheel of the running avdialog, packed from the files that `shipped.txt` lists.

Only a list can tell avdialog's own files: a user may commit one of theirs to their clone, and
install that. No build backend is used, since it would need the network and a pyproject.toml.
"""

import base64
import hashlib
import io
import os
import re
import tomllib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from email import message_from_bytes
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement

from avdialog.base.errors import InputError
from avdialog.base.imports import requirements_for_extras
from avdialog.base.paths import Location, bundled_dir
from avdialog.data.dataset import INDEX_FILE
from avdialog.version import __version__

_PACKAGE = Path(__file__).resolve().parents[1]
SOURCES = "src/avdialog"
BUNDLED = ("cards", "dataset_scripts", "metrics", "runners", "spaces")

#: A dataset or a run that lies among the sources is never uploaded with them.
_DATA = {INDEX_FILE, "manifest.json"}

WHEEL_NAME = f"avdialog-{__version__}-py3-none-any.whl"

_BUNDLE = "avdialog/_bundled/"
#: Where a wheel lists its own files, in this version and in earlier ones.
_LISTS = ("avdialog/hub/shipped.txt", "avdialog/api/shipped.txt")
_INFO = f"avdialog-{__version__}.dist-info"
_WHEEL = b"Wheel-Version: 1.0\nGenerator: avdialog\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@dataclass(frozen=True)
class ShippedFiles:
    """The files to upload, named by their paths in a clone, even in an installed copy."""

    #: avdialog's own files, and those that the user named.
    files: dict[str, Path]
    added: list[str]
    left_out: list[str]

    def under(self, folder: str) -> dict[str, bytes]:
        """Return the content of each file under `folder`, by its relative path."""
        return {
            name.removeprefix(f"{folder}/"): path.read_bytes()
            for name, path in self.files.items()
            if name.startswith(f"{folder}/")
        }

    def check_imports(self, entry_points: bytes) -> None:
        """Raise if the files import a module that is left out."""
        modules = [n for n in self.left_out if n.startswith(SOURCES) and n.endswith(".py")]
        code = {n: p.read_bytes() for n, p in self.files.items() if modules and n.endswith(".py")}
        for module in modules:
            dotted = module.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
            parent, _, last = map(re.escape, dotted.replace("/", ".").rpartition("."))
            within = rf"from {parent} import (\([^)]*?|.*?)\b"
            named = re.compile(rf"((from|import|=) {parent}\.|{within}){last}\b(?!\()".encode())
            for name, text in (code | {"an entry point": entry_points}).items():
                if named.search(text):
                    raise InputError(
                        f"{name} needs {module}, which is not avdialog's own.",
                        f"upload it too with --include {_PACKAGE.parent / module[4:]}",
                    )


def find_shipped_files(include: Sequence[Location] = ()) -> ShippedFiles:
    """Find avdialog's own files, and those in its folders that `include` names."""
    ours = set((Path(__file__).parent / "shipped.txt").read_text("utf-8").splitlines())
    roots = {SOURCES: _PACKAGE} | {folder: bundled_dir(folder) for folder in BUNDLED}
    present = {
        f"{folder}/{path.relative_to(root).as_posix()}": path
        for folder, root in roots.items()
        for path in _files_under(root)
    }
    added: set[str] = set()
    for location in include:
        given = Path(location).expanduser().absolute()
        place = given.parent.resolve() / given.name  # the file itself may be a link
        if not (named := {name for name, path in present.items() if path.is_relative_to(place)}):
            raise InputError(
                f"--include {location} names no file that the wheel could hold.",
                f"give a file or folder in {', '.join(map(str, roots.values()))}, and none that "
                "is hidden, a built dataset or a run.",
            )
        added |= named - ours
    # Ours are found by name, since a user's run or dataset may lie in the same folder.
    files = {
        name: path
        for name in sorted(ours | added)
        for folder, root in roots.items()
        if name.startswith(f"{folder}/") and (path := root / name[len(folder) + 1 :]).is_file()
    }
    return ShippedFiles(files, sorted(added), sorted(present.keys() - files.keys()))


def _files_under(root: Path) -> Iterator[Path]:
    """Yield the files under `root`, except hidden files, caches, datasets and runs."""
    for folder, folders, names in os.walk(root):
        if _DATA.intersection(names):
            folders.clear()
            continue
        folders[:] = [n for n in folders if not n.startswith((".", "__pycache__", "_bundled"))]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


@dataclass(frozen=True)
class Wheel:
    """A wheel in memory."""

    #: Each file's content, by its path in the wheel.
    files: Mapping[str, bytes]

    @cached_property
    def content(self) -> bytes:
        """The wheel's bytes, which are reproducible so that publishing again uploads nothing."""
        rows = [f"{path},sha256={_hash(data)},{len(data)}\n" for path, data in self.files.items()]
        record = "".join([*rows, f"{_INFO}/RECORD,,\n"]).encode()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path, data in {**self.files, f"{_INFO}/RECORD": record}.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def lacks(self, earlier: Path) -> set[str]:
        """Return the files of an earlier wheel that are neither in this one nor in its own list."""
        with zipfile.ZipFile(earlier) as archive:
            paths = {path for path in archive.namelist() if ".dist-info/" not in path}
            listing = next((path for path in _LISTS if path in paths), None)
            ours = archive.read(listing).decode().splitlines() if listing else []
        names = (
            path.removeprefix(_BUNDLE) if path.startswith(_BUNDLE) else f"src/{path}"
            for path in paths - self.files.keys()
        )
        return set(names).difference(ours)

    def dependencies(self, extras: set[str]) -> list[str]:
        """Return the requirements that installing the wheel with `extras` would install."""
        metadata = message_from_bytes(self.files[f"{_INFO}/METADATA"])
        return requirements_for_extras(metadata.get_all("Requires-Dist", []), extras)


def build_wheel(shipped: ShippedFiles) -> Wheel:
    """Pack the shipped files, with metadata from the checkout or the installed copy."""
    places = {SOURCES: "avdialog"} | {name: _BUNDLE + name for name in BUNDLED}
    files = {
        f"{place}/{path}": data
        for folder, place in places.items()
        for path, data in shipped.under(folder).items()
    }
    home = bundled_dir("cards").parent
    in_checkout = home.parent != _PACKAGE
    files |= _from_checkout(home) if in_checkout else _from_installed()
    files[f"{_INFO}/WHEEL"] = _WHEEL
    shipped.check_imports(files[f"{_INFO}/entry_points.txt"])
    return Wheel(dict(sorted(files.items(), key=lambda each: (_INFO in each[0], each[0]))))


def _from_checkout(checkout: Path) -> dict[str, bytes]:
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    files = {}
    fields = [
        "Metadata-Version: 2.4",
        "Name: avdialog",
        f"Version: {__version__}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
    ]
    for name in project["license-files"]:
        fields.append(f"License-File: {name}")
        files[f"{_INFO}/licenses/{name}"] = (checkout / name).read_bytes()
    for extra, needs in project["optional-dependencies"].items():
        fields.append(f"Provides-Extra: {extra}")
        for needed in map(Requirement, needs):
            own = f"({needed.marker}) and " if needed.marker else ""
            needed.marker = Marker(f"{own}extra == '{extra}'")
            fields.append(f"Requires-Dist: {needed}")
    points = []
    for group, names in {"console_scripts": project["scripts"], **project["entry-points"]}.items():
        points += [f"[{group}]", *(f"{name} = {target}" for name, target in names.items())]
    texts = {"METADATA": fields, "entry_points.txt": points}
    return files | {f"{_INFO}/{n}": "\n".join([*lines, ""]).encode() for n, lines in texts.items()}


def _from_installed() -> dict[str, bytes]:
    installed = next(iter(distributions(name="avdialog", path=[str(_PACKAGE.parent)])), None)
    # Not the installer's own records, which name the folder that it came from.
    names = ("METADATA", "entry_points.txt", "licenses/LICENSE")
    texts = {name: installed and installed.read_text(name) for name in names}
    if lacking := [name for name, text in texts.items() if not text]:
        raise InputError(
            f"the avdialog in {_PACKAGE.parent} has no {lacking[0]} for its wheel.",
            "install it with pip, or publish from a clone.",
        )
    return {f"{_INFO}/{name}": text.encode() for name, text in texts.items() if text}


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
