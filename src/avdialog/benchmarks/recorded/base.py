"""The base class of the recorded benchmarks."""

from hashlib import sha256
from pathlib import Path
from typing import ClassVar

from avdialog.base.errors import first_line
from avdialog.base.paths import cache_dir
from avdialog.base.progress import print_status
from avdialog.base.writers import write_bytes
from avdialog.benchmarks.qa.benchmark import TableBenchmark
from avdialog.benchmarks.qa.definition import read_definition
from avdialog.data.data_files import DataFiles

_MAX_LABEL_BYTES = 16 * 1024**2


class RecordedBenchmark(TableBenchmark):
    """A published benchmark. Its definition is the TOML file that is named as its module."""

    #: The hash of the file at `labels_url`.
    labels_sha256: ClassVar[str]

    def __init_subclass__(cls) -> None:
        file = Path(__file__).with_name(f"{cls.__module__.rpartition('.')[2]}.toml")
        cls.definition = read_definition(file)
        cls.default_data = cls.definition.location(file.parent)
        super().__init_subclass__()

    def published_labels(self, files: DataFiles) -> Path | None:
        """Download the labels from the owner's repository, for the owner's Hub dataset alone."""
        if not (self.labels_url and files.remote and files.remote.repo == self.definition.source):
            return None
        path = cache_dir() / "labels" / self.labels_sha256[:16] / self.labels_url.rpartition("/")[2]
        if not path.is_file():
            from urllib.request import urlopen

            from huggingface_hub import constants

            try:
                if constants.HF_HUB_OFFLINE:
                    raise OSError("HF_HUB_OFFLINE is set")
                with urlopen(self.labels_url, timeout=30) as response:
                    labels = response.read(_MAX_LABEL_BYTES)
                if sha256(labels).hexdigest() != self.labels_sha256:
                    raise OSError("it is not the published file")
            except OSError as error:
                print_status(f"{self.labels_url} was not downloaded ({first_line(error)}).")
                return None
            write_bytes(path, labels)
        return path
