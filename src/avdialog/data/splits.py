"""Choosing the files of one config and split in a dataset's folder, by the rules of `datasets`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, first_line
from avdialog.base.paths import cache_dir
from avdialog.base.readers import read_text
from avdialog.base.tables import JSON_NAME
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import kind_of_name, resolve_input_file
from avdialog.data.row_reader import ITEMS, SOURCE

#: As a split: every one.
ALL_SPLITS = "*"
ARROW_NAME = re.compile(r"\.(parquet|arrow)$", re.IGNORECASE)
#: Of a Hub dataset in a format that cannot be read in part, no more than this is downloaded.
MAX_WHOLE_BYTES = 2 * 1024**3

_CSV_NAME = re.compile(r"\.(csv|tsv)$", re.IGNORECASE)
_HEADER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}.*")
_SAVED = ("state.json", "dataset_dict.json")


class AbsentConfigError(InputError):
    """The dataset has no config of the name that was asked for."""


def has_table_suffix(path: Path) -> bool:
    return any(pattern.search(path.name) for pattern in (ARROW_NAME, JSON_NAME, _CSV_NAME))


def split_files(
    files: DataFiles, config: str | None, split: str | None, how_to_name: str
) -> dict[str, list[Path]]:
    """Return by split its tables or, if it has none, its media files.

    The default split is the only one, or else `test`. `how_to_name` is a fix, with `{}` for a key.
    """
    try:
        return _SplitFinder(files, config, split, how_to_name).find()
    except InputError:
        raise
    except Exception as error:  # `datasets` raises its own, Arrow's, YAML's and OS errors
        raise InputError(
            f"{files.root} is neither a built dataset nor a folder with {ITEMS}, and `datasets` "
            f"cannot open it ({first_line(error)}).",
            f"give the folder that holds {ITEMS}, a table's file, or a `save_to_disk` folder.",
        ) from error


class _SplitFinder:
    def __init__(self, files: DataFiles, config: str | None, split: str | None, fix: str) -> None:
        self._files, self._config, self._split, self._fix = files, config, split, fix
        self._root = files.root.absolute()
        self._name = files.remote.repo if files.remote else str(files.root)

    def find(self) -> dict[str, list[Path]]:
        folder, patterns = self._root, self._card_patterns()
        if patterns is None and self._config not in (None, "default"):
            folder = self._root / str(self._config)
            if not folder.is_dir() or folder.parent != self._root:
                raise self._no_config(path.name for path in self._root.iterdir() if path.is_dir())
        if patterns is None and any((folder / name).is_file() for name in _SAVED):
            return self._saved(folder)
        if patterns:
            by_split = {split: self._resolve(folder, globs) for split, globs in patterns.items()}
        else:
            by_split = self._by_names(folder)
        return {name: self._readable(by_split[name]) for name in self._choose(by_split)}

    def _by_names(self, folder: Path) -> dict[str, list[Path]]:
        """Return the splits that the names of files and folders show."""
        from datasets.data_files import get_data_patterns

        every = self._resolve(folder, ["**"])
        tables, shards = _tables(every), defaultdict(list)
        for match, path in ((_SHARD.fullmatch(path.stem), path) for path in tables):
            shards[match[1] if match else ""].append(path)
        if tables and "" not in shards and len({path.parent for path in tables}) == 1:
            return shards
        patterns = get_data_patterns(str(folder))
        by_split = {split: self._resolve(folder, globs) for split, globs in patterns.items()}
        unsplit = {"test" if self._split == "test" else "train": every}
        named = {path for paths in by_split.values() for path in paths}
        if tables and (named.isdisjoint(tables) or patterns == {"train": ["**"]}):
            # One table may name the media in folders such as `test/`.
            is_one = len({re.sub(r"\d", "", path.stem) for path in tables}) == 1
            if not (is_one or self._split == ALL_SPLITS):
                raise self._several(tables)
            return unsplit
        media = [path for path in every if kind_of_name(path.name)]
        in_classes = media and all(path.parent.parent == folder for path in media)
        if in_classes and not (tables or self._split or named.issuperset(media)):
            return unsplit  # a class such as `train_horn` is no split
        return unsplit if patterns == {"train": ["**"]} else by_split

    def _several(self, tables: list[Path]) -> InputError:
        names = [path.relative_to(self._root).as_posix() for path in tables]
        return InputError(
            f"{self._name} has several tables: {', '.join(names[:10])}.",
            self._fix.format(f"file={names[0]}"),
        )

    def _card_patterns(self) -> Mapping[str, list[str]] | None:
        """Return by split the globs that the dataset's card gives for the config, if it does."""
        import yaml
        from datasets.data_files import get_data_patterns, sanitize_patterns

        card = self._root / "README.md"
        header = _HEADER.match(read_text(self._files.content(card))) if card.is_file() else None
        listed = (yaml.safe_load(header[1]) or {}).get("configs") if header else None
        if not listed:
            return None
        configs: dict[str, Any] = {str(each["config_name"]): each for each in listed}
        usual = (n for n, c in configs.items() if c.get("default") or n == "default")
        name = self._config or next(usual, next(iter(configs)) if len(configs) == 1 else None)
        if name not in configs:
            raise self._no_config(configs)
        folder, given = configs[name].get("data_dir", "."), configs[name].get("data_files")
        self._inside(self._root / folder / "file")
        patterns = (
            sanitize_patterns(given) if given else get_data_patterns(str(self._root / folder))
        )
        return {str(s): [str(Path(folder, g)) for g in globs] for s, globs in patterns.items()}

    def _no_config(self, known: Iterable[str]) -> InputError:
        names = sorted(name for name in known if not name.startswith("."))
        fix = self._fix.format(f"config={names[0]}") if names else "leave out the config."
        if not self._config:
            return InputError(f"{self._name} has the configs {', '.join(names)}.", fix)
        has = f" It has {', '.join(names)}." if names else ""
        return AbsentConfigError(f'{self._name} has no config "{self._config}".{has}', fix)

    def _resolve(self, folder: Path, globs: Iterable[str]) -> list[Path]:
        from datasets.data_files import resolve_pattern

        paths: dict[Path, None] = {}
        for glob in globs:
            self._inside(folder / glob)
            with suppress(FileNotFoundError):
                # As a path, a glob cannot be a URL.
                found = resolve_pattern(str(Path(glob)).replace("::", ":"), str(folder))
                paths |= dict.fromkeys(map(Path, found))
        return list(paths)

    def _choose(self, splits: Iterable[str]) -> list[str]:
        names = list(map(str, splits))
        if self._split == ALL_SPLITS or (len(names) == 1 and not self._split):
            return names
        if (chosen := self._split or "test") not in names:
            raise InputError(
                f'{self._name} has the splits {", ".join(names)}, and none is "{chosen}".',
                self._fix.format(f"split={names[-1]}"),
            )
        return [chosen]

    def _saved(self, folder: Path) -> dict[str, list[Path]]:
        import datasets

        folder = self._downloaded(folder, [path for path in folder.rglob("*") if path.is_file()])
        saved = datasets.load_from_disk(str(folder), keep_in_memory=False)
        splits = saved if isinstance(saved, dict) else {self._split or "test": saved}
        paths = {
            n: [Path(f["filename"]) for f in splits[n].cache_files] for n in self._choose(splits)
        }
        return (
            paths if self._files.remote else {n: [*map(self._inside, p)] for n, p in paths.items()}
        )

    def _readable(self, paths: list[Path]) -> list[Path]:
        if tables := _tables(paths):
            if len({path.suffix.lower() for path in tables}) > 1:
                raise self._several(tables)
            self._check_size([path for path in tables if path.suffix.lower() == ".arrow"])
            return list(map(self._inside, tables))
        if media := [path for path in paths if kind_of_name(path.name)]:
            return list(map(self._inside, media))
        return self._converted(paths)

    def _converted(self, paths: list[Path]) -> list[Path]:
        """Have `datasets` convert another format, such as WebDataset, to Arrow in the cache."""
        import datasets

        folder = self._downloaded(self._root, list(map(self._inside, paths)))
        names = [str(folder / path.relative_to(self._root)) for path in paths]
        cache = str(cache_dir() / "tables")
        table = datasets.load_dataset(str(folder), data_files=names, cache_dir=cache, split="train")
        return [Path(file["filename"]) for file in table.cache_files]

    def _downloaded(self, folder: Path, paths: list[Path]) -> Path:
        """Return the folder that really holds `paths`."""
        if not (self._files.remote and paths):
            return folder
        self._check_size(paths)
        real = [self._files.content(path) for path in paths]
        return real[0].parents[len(paths[0].relative_to(folder).parts) - 1]

    def _check_size(self, paths: Iterable[Path]) -> None:
        remote, total = self._files.remote, 0
        for path in paths if remote else ():
            total += (remote and remote.size(path)) or 0
            if total > MAX_WHOLE_BYTES:
                raise InputError(
                    f"{self._name} has over 2 GiB in a format that cannot be read in part, as "
                    f"{path.name} is.",
                    f"download it with `hf download --repo-type dataset {self._name} --local-dir "
                    "DIR`, and give that folder.",
                )

    def _inside(self, path: Path) -> Path:
        """Return a file that a dataset's card or index names. It may not lie outside the folder."""
        resolve_input_file(self._root, path.absolute().as_posix(), "the dataset")
        return path


def _tables(paths: Iterable[Path]) -> list[Path]:
    tables = [path for path in paths if has_table_suffix(path) and path.name != SOURCE]
    return [path for path in tables if path.stem == "metadata"] or tables
