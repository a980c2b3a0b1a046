"""What each command compiles on a first file, and on a second of like size: 1,500 and 1,560 banking queries.

Each run is a new process, and the two share a cache that starts empty. The logs give every function's shapes.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from cotopic import datasets
from experiments._harness import Run, grid, shuffled

COMMANDS = {"topics": "-k 10", "cluster": "-k 10", "predict": "-k 10 --label card", "label": "--budget 40"}


def compiled(command: str, size: int, logs: str) -> list[dict[str, Any]]:
    corpus, rows = shuffled(datasets.load_texts("banking77"), 0), []
    with tempfile.TemporaryDirectory() as name:
        cache = Path(name, "cache")
        settings = {
            "JAX_COMPILATION_CACHE_DIR": str(cache),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for file, some in {"first": corpus[:size], "second": corpus[size : int(2.04 * size)]}.items():
            table = pd.DataFrame(
                {"text": list(some.texts), "card": ["card" in label for label in some.labels]}
            )
            table.to_csv(path := Path(name, f"{file}.csv"), index=False)
            line = [command, str(path), *COMMANDS[command].split(), "--out", str(Path(name, file))]
            before, start = set(cache.glob("*-cache")), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            with Path(logs, f"{command}-{file}.log").open("w") as log:
                environment = os.environ | settings | {"JAX_LOG_COMPILES": "1"}
                subprocess.run(
                    [sys.executable, "-m", "cotopic", *line],
                    stdout=log,
                    stderr=log,
                    env=environment,
                    check=True,
                )
            seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
            new = Counter(entry.name.rsplit("-", 2)[0] for entry in set(cache.glob("*-cache")) - before)
            which = ", ".join(f"{function} x{n}" for function, n in sorted(new.items())) * (file == "second")
            rows.append({"file": file, "compiled": new.total(), "CPU seconds": seconds, "which": which})
    return rows


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("second_run", __doc__, argv)
    commands, size = (["cluster"], 100) if run.quick else (list(COMMANDS), 1500)
    rows = run.jobs(compiled, grid(command=commands, size=[size], logs=[str(run.out)]))
    run.table("second_run", rows.drop(columns=["size", "logs"]), digits=1)


if __name__ == "__main__":
    main()
