"""OVO-Bench's probes, its two forms of video, and its official rule."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.data.data_files import DataFiles
from avdialog.data.items import Item
from avdialog.data.table import Table
from avdialog.media.files import MediaFile


@lru_cache(maxsize=1)
def _cut_clips(files: DataFiles) -> DataFiles:
    return DataFiles(files.path, archives=["chunked_videos.tar"], anywhere=True)


class OvoBench(RecordedBenchmark):
    evaluate_modules = ("ovo_bench",)
    labels_url = (
        "https://raw.githubusercontent.com/JoeLeelyf/OVO-Bench/"
        "c34093f9a072d93f9e1c6b923446dfba71f4528e/data/ovo_bench_new.json"
    )
    labels_sha256 = "dc4a90daf26764dc8ab8b228ea4af864ba2ea50c2833ead8c9af6573f78ccf97"

    def questions(self, task: str, record: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
        if record["task"] != task:
            return []
        if "test_info" not in record:
            return [record]
        return [
            {**record, **probe, "id": f"{record['id']}/{number}", "no_yes": ["No", "Yes"]}
            for number, probe in enumerate(record["test_info"])
        ]

    def find_media(self, table: Table, name: str, item: Item) -> MediaFile:
        """Return the source video or, in a copy that has only those, the item's cut clip."""
        files, source = table.files, table.find_media(name)
        clips, clip = _cut_clips(files), f"chunked_videos/{'_'.join(item.key.split('/')[1:])}.mp4"

        def either() -> Any:
            is_cut = not files.packed(name) and (clips.loose(clip) or clips.packed(clip))
            return (clips.media(clip) if is_cut else source).resolved().source

        return source if files.loose(name) else MediaFile(name, either)

    def read_official(self, item: Item, reply: str) -> bool:
        answer = item.hidden["answer"]
        if item.task == "REC":
            return "".join(re.findall(r"\d", reply)) == str(answer)
        if item.task in ("SSR", "CRR"):
            return answer in reply or reply == answer[0]
        return ascii_uppercase[item.hidden["right"][0]] in reply
