"""A progress bar for a fit whose length is not known until it converges."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotopic.inference._driver import Run


def shown(stages: Iterable[Run], per_epoch: int) -> Iterator[Run]:
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("compiling", total=None)
        for run in stages:
            done = len(run.history)
            total = run.last_stage if run.converged or done == run.last_stage else None
            description = f"epoch {round(done / per_epoch, 2):g}, objective {run.history[-1]:.3f} a token"
            bar.update(task, completed=done, total=total, description=description)
            yield run
