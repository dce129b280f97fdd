"""Progress and messages on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

LOG_EVERY_SECONDS = 10.0

AdvanceProgress = Callable[[bool], None]


def escape_unprintable(text: str) -> str:
    """Escape the terminal control codes and lone surrogates in `text`."""
    return "".join(
        char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text
    )


def print_status(message: str) -> None:
    """Print a message to standard error, with control codes escaped."""
    print(escape_unprintable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[AdvanceProgress]:
    """Yield `advance(ok)`. A terminal gets a bar; a log or notebook gets a line now and then."""
    with (_progress_bar if sys.stderr.isatty() else _progress_log)(title, total, done) as show:
        failed = 0

        def advance(ok: bool) -> None:
            nonlocal done, failed
            done += 1
            failed += not ok
            show(done, f", {failed} failed" if failed else "")

        yield advance


@contextmanager
def _progress_bar(title: str, total: int, done: int) -> Iterator[Callable[[int, str], None]]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("left{task.fields[failed]}"),
    )
    # A long window, so that a model taking a minute an item still gets an estimate.
    bar = rich.Progress(
        *columns, console=Console(stderr=True), refresh_per_second=4, speed_estimate_period=600
    )
    with bar:
        task = bar.add_task(title, total=total, completed=done, failed="")
        yield lambda now, failed: bar.update(task, completed=now, failed=failed)


@contextmanager
def _progress_log(title: str, total: int, done: int) -> Iterator[Callable[[int, str], None]]:
    started = shown = time.monotonic()

    def show(now: int, failed: str) -> None:
        nonlocal shown
        clock = time.monotonic()
        if now == total or clock - shown >= LOG_EVERY_SECONDS:
            shown = clock
            left = timedelta(seconds=round((clock - started) / (now - done) * (total - now)))
            print_status(f"{title}: {now}/{total}, {left} left{failed}")

    print_status(f"{title}: {done}/{total}")
    yield show
