"""A progress bar for a fit whose length is not known until it converges."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotopic.inference._driver import Run


def finish(run: Run, epochs: Iterable[Run], visible: bool) -> Run:
    """The run after the last of its remaining `epochs`."""
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True, quiet=not visible), disable=not visible) as bar:
        task = bar.add_task("compiling", total=None)
        for run in epochs:
            epoch = len(run.history)
            total = run.last_epoch if run.converged or epoch == run.last_epoch else None
            description = f"epoch {epoch}, objective {run.history[-1]:.3f} a token"
            bar.update(task, completed=epoch, total=total, description=description)
    return run
