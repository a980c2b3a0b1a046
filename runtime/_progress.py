"""One progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(
    caption: str = "", *, shown: bool = True, transient: bool = False
) -> Iterator[Callable[..., None]]:
    """Gives a function that takes `completed`, `total` or `description`. With no total, the bar pulses."""
    if not shown:
        yield lambda **news: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=transient) as bar:
        yield partial(bar.update, bar.add_task(caption, total=None))
