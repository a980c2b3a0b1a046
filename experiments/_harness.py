"""What every `python -m experiments.NAME` shares.

    def score(n_topics, seed):                  # one job: settings in, a row (or a list of rows) out
        corpus = shuffled(load_classic3(), seed)
        fit = measure(fit_labels, model, corpus.counts)     # in a new process, timed
        return {"purity": purity(corpus.labels, fit.result), "seconds": fit.seconds}

    def main(argv=None):
        run = Run.from_arguments("NAME", __doc__, argv)     # --quick, --out, --fresh
        seeds = range(1 if run.quick else 5)
        rows = run.jobs(score, grid(n_topics=[10, 20], seed=seeds))    # a DataFrame: settings and results
        run.table("purity", rows.groupby("n_topics", as_index=False).mean())    # purity.md, purity.csv
        with run.figure("purity") as axes:                  # purity.png
            axes.plot(rows.n_topics, rows.purity)

Each finished job is saved at once, so a run that was killed resumes where it stopped. A job's settings
must be JSON values and must determine its result.
"""

import argparse
import hashlib
import io
import itertools
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from sklearn.metrics.cluster import contingency_matrix

from cotopic.runtime import write_atomically
from experiments._measure import Measured, measure

__all__ = ["Measured", "Run", "grid", "measure", "purity", "shuffled"]

Row = Mapping[str, Any]

_PACKAGES = {
    "cotopic",
    "jax",
    "numpy",
    "numpyro",
    "optax",
    "scikit-learn",
    "scipy",
    "sib-clustering",
    "tomotopy",
    "topica",
}
_STYLE = Path(__file__).with_name("plots.mplstyle")


class Run:
    """One run of an experiment, and the folder that holds its rows, tables and plots."""

    def __init__(self, out: Path, *, quick: bool = False, fresh: bool = False) -> None:
        self.out, self.quick = out, quick
        self._saved = out / "jobs"
        self._console = Console(markup=False, highlight=False)
        record, environment = out / "environment.json", {"quick": quick, **_environment()}
        if record.exists() and self._saved.exists():
            earlier = json.loads(record.read_text(encoding="utf-8"))
            changed = [name for name, value in environment.items() if earlier.get(name) != value]
            if fresh:
                shutil.rmtree(self._saved)
            elif changed:
                raise SystemExit(
                    f"{out} holds rows from a run with another setting of: {', '.join(changed)}. "
                    "Pass --fresh to discard them, or choose another --out."
                )
        self._saved.mkdir(parents=True, exist_ok=True)
        _write(record, json.dumps(environment, indent=2))

    @classmethod
    def from_arguments(
        cls, name: str, description: str | None, argv: list[str] | None = None, parents: Sequence[Any] = ()
    ) -> Self:
        parser = argparse.ArgumentParser(
            f"python -m experiments.{name}",
            description=description,
            parents=parents,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--quick", action="store_true", help="a small run that shows that all works")
        parser.add_argument("--out", type=Path, help=f"default: results/{name}, or results/{name}-quick")
        parser.add_argument("--fresh", action="store_true", help="discard the rows of an earlier run")
        args = parser.parse_args(argv)
        out = args.out or Path("results", f"{name}-quick" if args.quick else name)
        return cls(out, quick=args.quick, fresh=args.fresh)

    def jobs(self, work: Callable[..., Row | Sequence[Row]], jobs: Iterable[Row]) -> pd.DataFrame:
        """Call `work(**job)` for each job not yet saved; return every row, with its job's settings."""
        files = {self._file(work.__name__, job): job for job in jobs}
        pending = [file for file in files if not file.exists()]
        if done := len(files) - len(pending):
            self._console.print(f"{work.__name__}: {done} of {len(files)} jobs were saved by an earlier run.")
        commit = _commit()
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=self._console) as bar:
            task = bar.add_task(work.__name__, total=len(files), completed=done)
            for file in pending:
                result = work(**files[file])
                rows = [
                    {**files[file], **row} for row in ([result] if isinstance(result, Mapping) else result)
                ]
                _write(file, _json({"commit": commit, "rows": rows}))
                bar.advance(task)
        saved = [json.loads(file.read_text(encoding="utf-8")) for file in files]
        frame = pd.DataFrame([row for job in saved for row in job["rows"]])
        _write(self.out / f"{work.__name__}.rows.csv", frame.to_csv(index=False))
        return frame

    def table(self, name: str, frame: pd.DataFrame, *, digits: int = 3) -> None:
        """Print the frame's columns, and write them to NAME.md and NAME.csv."""
        text = _markdown(frame, digits)
        _write(self.out / f"{name}.md", text)
        _write(self.out / f"{name}.csv", frame.to_csv(index=False))
        self._console.print(f"\n{self.out / name}.md\n\n{text}", soft_wrap=True)

    @contextmanager
    def figure(self, name: str, *, size: tuple[float, float] = (6.4, 3.8), **subplots: Any) -> Iterator[Any]:
        """Axes in the common style, as `Figure.subplots(**subplots)` gives them, saved as NAME.png."""
        import matplotlib.style
        from matplotlib.figure import Figure

        with matplotlib.style.context(_STYLE):
            figure = Figure(figsize=size, layout="constrained")
            yield figure.subplots(**subplots)
            figure.savefig(picture := io.BytesIO(), format="png")
            write_atomically({self.out / f"{name}.png": picture.getvalue()})

    def _file(self, name: str, job: Row) -> Path:
        digest = hashlib.sha256(_json(dict(sorted(job.items()))).encode()).hexdigest()
        return self._saved / f"{name}-{digest[:16]}.json"


def grid(**settings: Iterable[Any]) -> list[Row]:
    """A job for every combination of the settings; the last one varies fastest."""
    return [dict(zip(settings, values, strict=True)) for values in itertools.product(*settings.values())]


def purity(classes: Any, clusters: Any) -> float:
    """The accuracy reached when each cluster takes its largest class."""
    table = contingency_matrix(classes, clusters)
    return float(table.max(axis=0).sum() / table.sum())


def shuffled(rows: Any, seed: int) -> Any:
    """A corpus or a matrix with its rows in random order. Most data sets come sorted by class."""
    return rows[np.random.default_rng(seed).permutation(rows.shape[0])]


def varied(counts: Any, seed: int) -> Any:
    """Return the counts without a random fifth of their cells. MDC would skip rows that were copies."""
    counts = counts.copy()
    counts.data *= np.random.default_rng(seed).random(counts.nnz) > 0.2
    counts.eliminate_zeros()
    return counts


def _environment() -> dict[str, Any]:
    import jax

    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "python": platform.python_version(),
        **{name: installed[name] for name in sorted(_PACKAGES & installed.keys())},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "devices": [device.device_kind for device in jax.devices()],
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())


def _commit() -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _markdown(frame: pd.DataFrame, digits: int) -> str:
    def cell(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:,.{digits}f}" if isinstance(value, float) else str(value)

    rows = [list(map(str, frame.columns)), *([*map(cell, row)] for row in frame.itertuples(index=False))]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def _write(path: Path, text: str) -> None:
    write_atomically({path: text.encode()})
