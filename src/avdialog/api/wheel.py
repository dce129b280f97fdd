"""The wheel of the running avdialog, packed from a checkout or an installed copy.

A build backend would need the network, and an installed copy has no pyproject.toml to give it.
"""

import base64
import hashlib
import io
import tomllib
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from email import message_from_bytes
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement

from avdialog.api.shipped import BUNDLED, PACKAGE, SOURCES, Shipment
from avdialog.base.errors import InputError
from avdialog.base.extras import requirements
from avdialog.base.paths import bundled
from avdialog.version import __version__

NAME = f"avdialog-{__version__}-py3-none-any.whl"

_BUNDLE, _LIST = "avdialog/_bundled/", "avdialog/api/shipped.txt"
_INFO = f"avdialog-{__version__}.dist-info"
_WHEEL = b"Wheel-Version: 1.0\nGenerator: avdialog\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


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
            ours = archive.read(_LIST).decode().splitlines() if _LIST in paths else []
        names = (
            path.removeprefix(_BUNDLE) if path.startswith(_BUNDLE) else f"src/{path}"
            for path in paths - self.files.keys()
        )
        return set(names).difference(ours)

    def dependencies(self, extras: set[str]) -> list[str]:
        """Return the requirements that installing the wheel with `extras` would install."""
        metadata = message_from_bytes(self.files[f"{_INFO}/METADATA"])
        return requirements(metadata.get_all("Requires-Dist", []), extras)


def own_wheel(shipped: Shipment) -> Wheel:
    """Pack the shipped files, with metadata from the checkout or the installed copy."""
    places = {SOURCES: "avdialog"} | {name: _BUNDLE + name for name in BUNDLED}
    files = {
        f"{place}/{path}": data
        for folder, place in places.items()
        for path, data in shipped.under(folder).items()
    }
    home = bundled("cards").parent
    in_checkout = home.parent != PACKAGE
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
    points = [
        line
        for group, names in {
            "console_scripts": project["scripts"],
            **project["entry-points"],
        }.items()
        for line in (f"[{group}]", *(f"{name} = {target}" for name, target in names.items()))
    ]
    texts = {"METADATA": fields, "entry_points.txt": points}
    return files | {f"{_INFO}/{n}": "\n".join([*lines, ""]).encode() for n, lines in texts.items()}


def _from_installed() -> dict[str, bytes]:
    installed = next(iter(distributions(name="avdialog", path=[str(PACKAGE.parent)])), None)
    # Not the installer's own records, which name the folder that it came from.
    names = ("METADATA", "entry_points.txt", "licenses/LICENSE")
    texts = {name: installed and installed.read_text(name) for name in names}
    if lacking := [name for name, text in texts.items() if not text]:
        raise InputError(
            f"the avdialog in {PACKAGE.parent} has no {lacking[0]} for its wheel.",
            "install it with pip, or publish from a clone.",
        )
    return {f"{_INFO}/{name}": text.encode() for name, text in texts.items() if text}


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
