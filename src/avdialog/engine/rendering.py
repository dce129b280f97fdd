"""Which items of a default suite a run renders, and how that is kept from a stream's clock."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import Dataset, MediaMaker
from avdialog.data.items import Item
from avdialog.models.settings import ModelSettings
from avdialog.protocols.base import StreamSettings
from avdialog.protocols.dialogue.voice import StoredVoice
from avdialog.runs.folder import Run, is_run
from avdialog.runs.journal import Jobs

if TYPE_CHECKING:
    from avdialog.protocols.dialogue.protocol import Dialogue


def items_to_render(
    benchmark: Benchmark, maker: MediaMaker, model: ModelSettings, jobs: Jobs, folder: Path
) -> list[Item]:
    """Return the items whose files the run will read and the cache lacks, as they are asked."""
    tasks = {task for task in {i.task for i in jobs.items} if _reads_files(benchmark, task, model)}
    lacking = [item for item in jobs.items if item.task in tasks and maker.lacks(item)]
    # The journal is read again on resuming, so here only if it decides something.
    if not (lacking and is_run(folder)):
        return lacking
    unfinished = {job.item.key for job in jobs.unfinished(Run.open(folder).replies)}
    return [item for item in lacking if item.key in unfinished]


def _reads_files(benchmark: Benchmark, name: str, model: ModelSettings) -> bool:
    task, capabilities = benchmark.get_task(name), model.capabilities
    if task.protocol_name == "dialogue":
        plays_stored_lines = isinstance(cast("Dialogue", task.protocol).voice, StoredVoice)
        return capabilities.reads_media and plays_stored_lines
    # A baseline that streams may listen for pauses.
    return capabilities.reads_media or (task.protocol_name == "stream" and capabilities.streams)


def prepare_rendering(
    benchmark: Benchmark,
    dataset: Dataset,
    model: ModelSettings,
    lacking: Sequence[Item],
    check_servers: Callable[[], None],
) -> None:
    """Raise if `lacking` cannot be rendered, and arrange that they are as they are asked."""
    maker, settings = dataset.maker, benchmark.settings
    assert maker is not None
    if model.capabilities.reads_media:  # a baseline costs nothing, and may need none of them
        maker.check(lacking)
    dataset.expect(lacking)
    if not isinstance(settings, StreamSettings):
        return
    # Only a loaded model says which clock it wants.
    may_be_live = model.capabilities.streams and model.capabilities.reads_media
    if settings.clock == "real" or (settings.clock is None and may_be_live):
        maker.use_processes()
    elif settings.clock == "charged" and lacking:
        # Any work beside the model's would be charged to it, so all comes first.
        check_servers()
        maker.make(lacking)
