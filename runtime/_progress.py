"""Progress, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

SLOW = 2.0  # seconds, before which a step shows nothing
_BETWEEN_LINES = 10.0  # seconds, so that a log is not flooded

Item = TypeVar("Item")
Update = Callable[..., None]


@contextmanager
def progress(caption: str = "", *, shown: bool = True) -> Iterator[Update]:
    """Show a bar, and yield a function that updates its `completed`, `total` or `description`."""
    if not shown:
        yield lambda **news: None
        return
    with _bar(transient=False) as bar:
        yield partial(bar.update, bar.add_task(caption, total=None))


@contextmanager
def progress_if_slow(caption: str) -> Iterator[Update]:
    """Yield a function that reports how many documents are `completed`, and their `total` if known.

    Nothing shows unless the step is slow. A terminal then gets a bar, which is erased afterwards. A notebook
    or a log gets a line now and then.
    """
    due: float | None = None

    def counted(completed: float, total: int | None) -> str:
        return f"{caption}: {completed:,.0f}{'' if total is None else f' of {total:,}'} documents"

    def write_line(completed: float, total: int | None = None) -> None:
        nonlocal due
        due = due or time.monotonic() + SLOW  # The time before the first document is spent on loading.
        if time.monotonic() >= due:
            print(counted(completed, total), file=sys.stderr, flush=True)
            due = time.monotonic() + _BETWEEN_LINES

    def move_bar(completed: float, total: int | None = None) -> None:
        bar.update(task, completed=completed, total=total, description=counted(completed, total))

    if not sys.stderr.isatty():
        yield write_line
        return
    bar = _bar(transient=True)
    task, timer = bar.add_task(caption, total=None), threading.Timer(SLOW, bar.start)
    timer.start()
    try:
        yield move_bar
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


def tracked(documents: Iterable[Item], caption: str) -> Iterator[Item]:
    """Yield the documents, and show progress if that is slow."""
    total = len(documents) if isinstance(documents, Sized) else None
    with progress_if_slow(caption) as update:
        for count, document in enumerate(documents, 1):
            yield document
            if count % 64 == 0:
                update(count, total)


def _bar(*, transient: bool) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    return Progress(*columns, console=Console(stderr=True), transient=transient)
