"""What is public, and which way imports point."""

import ast
import sys
from pathlib import Path

import pytest

from tests import mutations, public

ROOT = Path(__file__).parents[1]
BELOW = {
    "corpus": [],
    "models": ["corpus"],
    "inference": ["models", "corpus"],
    "mdc": ["corpus"],
    "clustered": ["inference", "mdc", "models", "corpus"],
    "api": ["clustered", "inference", "mdc", "models", "corpus"],
    "cli": ["api", "clustered", "inference", "mdc", "models", "corpus"],
}
NEVER = {
    "models": {"pandas", "sklearn", "matplotlib"},
    "inference": {"pandas", "sklearn", "matplotlib"},
    "mdc": {"pandas", "sklearn", "numpyro", "optax"},
    "corpus": {"numpyro", "optax", "pandas"},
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
    ours = [(file, name) for file, name in imports(folder) if name[0] == "cotopic" and file != "__main__.py"]
    assert ours and [(file, name) for file, name in ours if layer(name) not in [folder, *BELOW[folder]]] == []
    barred = {"experiments", "examples", "tests", *NEVER.get(folder, ())}
    assert [(file, name) for file, name in imports(folder) if name[0] in barred] == []


@pytest.mark.parametrize("folder", [*BELOW, "experiments", "examples"])
def test_nothing_private_is_imported_from_another_library(folder):
    own = {"cotopic", "experiments", *sys.stdlib_module_names}
    foreign = [name for _, name in imports(folder) if name[0] not in own]
    assert [name for name in foreign if any(part.startswith("_") for part in name)] == []


def test_the_public_names_and_their_signatures_are_the_pinned_ones():
    """They are a promise: a line may be added or gain an optional argument, and none may go."""
    assert public.pinned().splitlines() == public.PINNED.read_text(encoding="utf-8").splitlines()


def test_every_other_module_is_private():
    named = {file.stem for folder in BELOW for file in (ROOT / folder).rglob("[!_]*.py")}
    assert named == {"selection", "schedules"}


def test_the_reference_page_is_current():
    assert public.reference() == public.REFERENCE.read_text(encoding="utf-8"), "run python -m tests.public"


@pytest.mark.parametrize("fault", mutations.FAULTS, ids=lambda fault: fault[0])
def test_each_deliberate_fault_still_has_its_place(fault):
    assert (ROOT / fault[0]).read_text(encoding="utf-8").count(fault[1]) == 1
