"""For tests of publishing: private data, and a Python without avdialog."""

import json
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

PRIVATE_SEED = str(2**127 + 654321)


def with_private_seed(data):
    """The built dataset `data`, as if `--seed private` had made it."""
    index = json.loads((data / "avdialog.json").read_text())
    (data / "avdialog.json").write_text(json.dumps({**index, "seed": PRIVATE_SEED}))
    return data


def bare_python(folder, requirements):
    """The Python of a new environment, with links to what `requirements` need and nothing else."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    waiting, seen = [*map(Requirement, requirements)], set()
    while waiting:
        wanted = waiting.pop()
        found = distribution(wanted.name)
        if (key := (found.name, frozenset(wanted.extras))) in seen:
            continue
        seen.add(key)
        for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / name).is_symlink():
                (packages / name).symlink_to(found.locate_file(name))
        waiting += [
            needed
            for needed in map(Requirement, found.requires or ())
            if not needed.marker
            or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras))
        ]
    return folder / "bin" / "python"
