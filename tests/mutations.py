"""Break the code on purpose, and see a test fail: `python -m tests.mutations [WORD]`.

Each fault goes into a copy of the package, on which the same tests must first pass. With a word, only the
files whose paths hold it are broken.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = [file.parent.name for file in ROOT.glob("*/__init__.py")]
KERNELS, ENGINE, NUMERICS = "mdc/test_kernels.py", "inference/test_kernels.py", "labelling/test_numerics.py"

# The file, the right code, the wrong code, and the tests that must notice.
FAULTS = [
    ("models/_words.py", "value.values * jnp.log(self._at", "jnp.log(self._at", "models"),
    ("models/_sparse.py", "np.arange(width) >= first_new", "np.arange(width) >= 0", "models/test_sparse.py"),
    ("models/_words.py", "self.totals() - value.sum_by", "value.sum_by", "models"),
    (
        "runtime/_ragged.py",
        "cells < ends[owners, None]",
        "cells < ends[owners, None] - 1",
        "corpus/test_batches.py",
    ),
    ("corpus/_rows.py", "free[found] += sizes", "free[found] += sizes - 1", "corpus/test_disk.py"),
    ("inference/_conjugate.py", "site.counts - site.counts /", "site.counts + site.counts /", ENGINE),
    ("inference/_conjugate.py", "(concentration) - special.dig", "(concentration) + special.dig", ENGINE),
    ("inference/_conjugate.py", " - self.counts * jnp.log(internal + 1e-37)", "", ENGINE),
    ("inference/_conjugate.py", "(counts - slopes[name]) /", "(counts + slopes[name]) /", "inference"),
    ("inference/_density.py", "jnp.where(batch.present, terms, 0)", "terms", ENGINE),
    ("inference/_normal.py", "lower=True, trans=1", "lower=True", "inference"),
    ("inference/_random.py", "jnp.log(lowering[0]) / (shape + 1)", "0", "inference/test_random.py"),
    ("inference/_tokens.py", "[0] * width + lane", "[0] + lane", "inference/test_random.py"),
    (
        "inference/_hamiltonian.py",
        "at + scale * tree.z_proposal",
        "at + scale * tree.z_right",
        "inference/test_mcmc.py",
    ),
    ("inference/_tracing.py", "yield from traced.consts", "pass", "inference"),
    ("inference/_secant.py", "jnp.maximum(1 - repeated, 1e-6)", "self.length", ENGINE),
    ("inference/_natural.py", "(rate / share) * expected", "rate * expected", ENGINE),
    ("inference/_natural.py", "in_batch / _TOKENS_PER_TOPIC", "1.0", ENGINE),
    ("inference/_objectives.py", "kept / (1 - dropout)", "kept", ENGINE),
    (
        "inference/_objectives.py",
        "(pull[name] * counts[name])",
        "(-pull[name] * counts[name])",
        "inference/test_objectives.py",
    ),
    ("inference/_spectral.py", " - with_itself * basis", "", ENGINE),
    ("analysis/_words.py", "/ -np.log(joint)", "/ np.log(joint)", "inference/test_evaluation.py"),
    ("mdc/_objective.py", "+ base * jnp.log1p", "- base * jnp.log1p", KERNELS),
    ("mdc/_objective.py", "- b * jnp.log1p(a", "+ b * jnp.log1p(a", KERNELS),
    ("mdc/_features.py", "len(tables), -1, 1)", "len(tables), 1, 1)", KERNELS),
    ("mdc/_correct.py", "cells - is_own * values", "cells", KERNELS),
    (
        "mdc/_correct.py",
        "jnp.where(pinned, jnp.inf, ROUNDING * layout.mass)",
        "ROUNDING * layout.mass",
        KERNELS,
    ),
    ("mdc/_anneal.py", "cells - block.values[:, i, None] * own", "cells", KERNELS),
    ("mdc/_anneal.py", "(products - own) * lax", "products * lax", KERNELS),
    ("mdc/_objective.py", "- _entropy(shares, *ends)", "- _entropy(shares, ends[0])", "mdc/test_pure.py"),
    ("mdc/_profiles.py", "[owners]] - features.rows.data", "[owners]]", KERNELS),
    ("mdc/_tree.py", "costs += _LATER *", "costs += 0 *", "mdc/test_tree.py"),
    ("mdc/_merge.py", "losses, jnp.inf).argmin()", "-losses, jnp.inf).argmin()", KERNELS),
    ("clustered/_representatives.py", " * pooled.sum(axis=1)[labels]", "", "clustered/test_algorithm.py"),
    ("labelling/_process.py", "targets - coefficients /", "targets + coefficients /", NUMERICS),
    ("labelling/_process.py", "prior - explained", "prior + explained", NUMERICS),
    (
        "labelling/_selection.py",
        "np.maximum(table[index] - reached, 0)",
        "(table[index] - reached)",
        NUMERICS,
    ),
    ("labelling/_audit.py", "sizes.std(ddof=1)", "sizes.std()", NUMERICS),
    ("labelling/_audit.py", "right, odds, -odds", "right, -odds, odds", "labelling/test_audits.py"),
    ("labelling/_shares.py", "(n_docs + size) / (1 + size)", "1", "labelling/test_audits.py"),
    (
        "labelling/_novelty.py",
        "stats.false_discovery_control(p_values)",
        "p_values",
        "labelling/test_months.py",
    ),
    ("labelling/_selection.py", "variances -= factor**2", "pass", NUMERICS),
    ("runtime/_similarity.py", "n_groups).max(axis=1)", "n_groups).mean(axis=1)", "labelling/test_scale.py"),
    ("runtime/_similarity.py", "values[:, None] * dense", "dense", "labelling/test_scale.py"),
    ("mdc/_moves.py", " & (problem.known == ABSENT)", "", KERNELS),
    (
        "analysis/_calibration.py",
        "np.log(probabilities) /",
        "np.log(probabilities) *",
        "analysis/test_calibration.py",
    ),
    ("api/_slda.py", "share * self.response_weight", "self.response_weight", "topics/test_slda.py"),
    (
        "api/_slda.py",
        "(X, columns)), self.temperature_)",
        "(X, columns)), 1.0)",
        "saving/test_saving.py",
    ),
    ("api/_saving.py", "arrays[name].T if by_columns else arrays[name]", "arrays[name]", "saving"),
    ("workflows/_predict.py", "        known[held] = None\n", "", "workflows/test_invariance.py"),
    ("labelling/_linear.py", "truth[~held])\n", "~truth[~held])\n", "workflows/test_invariance.py"),
    (
        "workflows/_tables.py",
        "if _FORMULA.match(text) and not",
        "if False and not",
        "workflows/test_tables.py",
    ),
    ("corpus/_encoder.py", "vectors[unread] = 0", "pass", "corpus/test_encoders.py"),
    ("corpus/datasets/_docstrings.py", "[texts[name] for name in ids]", "ids", "corpus/test_datasets.py"),
    (
        "corpus/readers/_delimited.py",
        "enumerate(reader, 2)",
        "enumerate(reader, 1)",
        "corpus/test_bad_tables.py",
    ),
    (
        "corpus/readers/_mbox.py",
        "if not _DELETED.search(headers_of(entry))",
        "if True",
        "corpus/test_mailboxes.py",
    ),
    (
        "report/_scope.py",
        "(column_sums(table.counts))",
        "(1 + column_sums(table.counts))",
        "report/test_scope.py",
    ),
]


def status(tests, fault=None):
    """Return pytest's exit status on a copy of the package, with `fault` in it if there is one."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "cotopic")
        homes = {name: package / Path(name).name for name in [*PACKAGES, "corpus/datasets"]} | {
            "api": package
        }
        for name, home in homes.items():
            shutil.copytree(ROOT / name, home, dirs_exist_ok=True)
        if fault:
            file, right, wrong = fault
            source = (ROOT / file).read_text(encoding="utf-8")
            if source.count(right) != 1:
                sys.exit(f"{file} no longer holds {right!r} once: bring FAULTS up to date.")
            name = max((name for name in homes if file.startswith(f"{name}/")), key=len)
            (homes[name] / Path(file).relative_to(name)).write_text(source.replace(right, wrong), "utf-8")
        command = [sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", f"tests/{tests}"]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": folder}, capture_output=True)
    return done.returncode


@cache
def check_baseline(tests):
    """A test that fails anyway would seem to notice every fault."""
    if status(tests) != 0:
        sys.exit(f"tests/{tests} fails with no fault in the code.")


if __name__ == "__main__":
    missed = 0
    for file, right, wrong, tests in (fault for fault in FAULTS if "".join(sys.argv[1:]) in fault[0]):
        check_baseline(tests)
        missed += not (noticed := status(tests, (file, right, wrong)) == 1)
        print("noticed" if noticed else "MISSED ", f"{file}: {right} -> {wrong}", flush=True)
    sys.exit(missed > 0)
