"""What is public, and which way imports point."""

import ast
import re
import sys
from pathlib import Path

import pytest

from tests import public

ROOT = Path(__file__).parents[1]
KERNELS = ["analysis", "labelling", "inference", "clustered", "mdc", "models", "corpus", "runtime"]
BELOW = {
    "runtime": [],
    "corpus": ["runtime"],
    "models": ["corpus", "runtime"],
    "inference": ["models", "corpus", "runtime"],
    "analysis": ["inference", "models", "corpus", "runtime"],
    "mdc": ["corpus", "runtime"],
    "clustered": ["corpus", "runtime"],
    "labelling": ["clustered", "mdc", "corpus", "runtime"],
    "api": KERNELS,
    "report": ["api", *KERNELS],
    "workflows": ["report", "api", *KERNELS],
    "cli": ["workflows", "api", "runtime"],
}
NEVER = {
    "models": {"pandas", "sklearn", "matplotlib"},
    "inference": {"pandas", "sklearn", "matplotlib"},
    "mdc": {"pandas", "sklearn", "numpyro", "optax"},
    "corpus": {"jax", "numpyro", "optax", "pandas"},
}


def imports(folder):
    """Each file, with the dotted name of whatever it imports."""
    for file in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((file.name, f"{prefix}{alias.name}".split(".")) for alias in node.names)


def layer(name):
    inner = name[1] if len(name) > 1 else "api"
    return "corpus" if inner == "datasets" else inner if inner in BELOW else "api"


@pytest.mark.parametrize("folder", BELOW)
def test_imports_point_one_way(folder):
    fronts = ("__init__.py", "__main__.py") if folder == "api" else ()  # They hand users the layers above.
    ours = [(file, name) for file, name in imports(folder) if name[0] == "cotopic" and file not in fronts]
    assert ours and [(file, name) for file, name in ours if layer(name) not in [folder, *BELOW[folder]]] == []
    barred = {"experiments", "examples", "tests", *NEVER.get(folder, ())}
    assert [(file, name) for file, name in imports(folder) if name[0] in barred] == []


@pytest.mark.parametrize("folder", [*BELOW, "experiments", "examples"])
def test_nothing_private_is_imported_from_another_library(folder):
    own = {"cotopic", "experiments", *sys.stdlib_module_names}
    foreign = [name for _, name in imports(folder) if name[0] not in own]
    assert [name for name in foreign if any(part.startswith("_") for part in name)] == []


@pytest.mark.parametrize("folder", [*BELOW, "experiments", "examples"])
def test_a_package_takes_from_another_only_what_that_one_exports(folder):
    others = [
        (file, name) for file, name in imports(folder) if name[0] == "cotopic" and layer(name) != folder
    ]
    assert [(file, name) for file, name in others if any(part.startswith("_") for part in name)] == []


def attributes(folder):
    nodes = [
        node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    used = [node for node in nodes if isinstance(node, ast.Attribute)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return {node.attr for node in used}, defined | {n.attr for n in used if isinstance(n.ctx, ast.Store)}


@pytest.mark.parametrize("folder", [*BELOW, "experiments", "examples"])
def test_a_package_reads_only_the_private_attributes_that_it_defines(folder):
    used, defined = attributes(folder)
    of_named_tuples = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
    assert {name for name in used - defined - of_named_tuples if re.match("_[a-z]", name)} == set()


def test_the_public_names_and_their_signatures_are_the_pinned_ones():
    """A change to them must be meant, and one that breaks a program needs its step in docs/changes.md."""
    assert public.pinned().splitlines() == public.PINNED.read_text(encoding="utf-8").splitlines()


def test_every_other_module_is_private():
    named = {file.stem for folder in BELOW for file in (ROOT / folder).rglob("[!_]*.py")}
    assert named == {"selection", "schedules"}


def test_the_reference_page_is_current():
    assert public.reference() == public.REFERENCE.read_text(encoding="utf-8"), "run python -m tests.public"
