"""The list of avdialog's own files, which alone may be uploaded.

They are listed in `shipped.txt`. Neither git nor an installer's record can tell, since a user may
commit a file of their own to their clone, and install that.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from avdialog.api import Location
from avdialog.base.errors import InputError
from avdialog.base.paths import bundled
from avdialog.data.index import INDEX

PACKAGE = Path(__file__).resolve().parents[1]
SOURCES = "src/avdialog"
BUNDLED = ("cards", "dataset_scripts", "metrics", "runners", "spaces")

#: A dataset or a run that lies among the sources is never uploaded with them.
_DATA = {INDEX, "manifest.json"}


@dataclass(frozen=True)
class Shipment:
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
                        f"upload it too with --include {PACKAGE.parent / module[4:]}",
                    )


def shipment(include: Sequence[Location] = ()) -> Shipment:
    """Find avdialog's own files, and those in its folders that `include` names."""
    ours = set((Path(__file__).parent / "shipped.txt").read_text("utf-8").splitlines())
    roots = {SOURCES: PACKAGE} | {folder: bundled(folder) for folder in BUNDLED}
    present = {
        f"{folder}/{path.relative_to(root).as_posix()}": path
        for folder, root in roots.items()
        for path in _files_under(root)
    }
    added: set[str] = set()
    for each in include:
        given = Path(each).expanduser().absolute()
        place = given.parent.resolve() / given.name  # the file itself may be a link
        if not (found := {name for name, path in present.items() if path.is_relative_to(place)}):
            raise InputError(
                f"--include {each} names no file that the wheel could hold.",
                f"give a file or folder in {', '.join(map(str, roots.values()))}, and none that "
                "is hidden, a built dataset or a run.",
            )
        added |= found - ours
    # Ours are found by name, since a user's run or dataset may lie in the same folder.
    files = {
        name: path
        for name in sorted(ours | added)
        for folder, root in roots.items()
        if name.startswith(f"{folder}/") and (path := root / name[len(folder) + 1 :]).is_file()
    }
    return Shipment(files, sorted(added), sorted(present.keys() - files.keys()))


def _files_under(root: Path) -> Iterator[Path]:
    """Yield the files under `root`, except hidden files, caches, datasets and runs."""
    for folder, folders, names in os.walk(root):
        if _DATA.intersection(names):
            folders.clear()
            continue
        folders[:] = [n for n in folders if not n.startswith((".", "__pycache__", "_bundled"))]
        yield from (Path(folder, name) for name in names if not name.startswith("."))
