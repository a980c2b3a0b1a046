"""Model files: the arrays as safetensors, and everything else as a JSON tree in the metadata.

Nothing here is specific to an estimator. The tree holds containers, arrays, and the attributes of classes
that are registered with `saved`. It can name nothing else, and loading never calls a function that it names.
Each node is a JSON scalar, or an object whose key "is" gives its kind.
"""

import json
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

import cotopic
from cotopic._migrations import Migration, arrays_of_format_1, migration_from
from cotopic.inference import named
from cotopic.runtime import SAVED, Container, PathLike, write_atomically

FILE = Container("model file", "cotopic", format=3)
_NOTED = "notes:"
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_SPARSE = {
    kind.__name__: kind
    for kind in (sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.csr_matrix, sparse.csc_matrix)
}


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator, or a `Posterior`, to a safetensors file. The write is atomic.

    No code is stored. Your own program, tokeniser, encoder, family, guide or optimiser is left out, and
    `load` asks for it. An estimator from another library, by itself or as a part, is a `TypeError`.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    write_atomically({Path(path).expanduser(): model_file(model)})


def model_file(model: Any, notes: Mapping[str, Any] | None = None) -> Iterator[bytes | memoryview]:
    """Return the bytes of a model file. `notes` are a command's own values, which `load` ignores."""
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    flat = Flattener()
    tree = flat.tree(model)
    noted = {_NOTED + name: note for name, note in (notes or {}).items() if isinstance(note, np.ndarray)}
    notes = {name: note for name, note in (notes or {}).items() if _NOTED + name not in noted}
    about = {"version": metadata.version("cotopic"), "parts": flat.parts, "model": tree, "notes": notes}
    return FILE.pack(flat.arrays | noted, about)


def load(path: PathLike, /, **parts: Any) -> Any:
    """Return the model that `save` wrote to a file. No code from the file is run.

    Args:
        path: The file.
        **parts: Whatever of your own the model was built with, such as `model=my_program` or
            `tokeniser=my_function`. If one is missing, the error lists them.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no model file {str(file)!r}.")
    for name in cotopic.__all__:  # Importing them registers every class that a file can name.
        getattr(cotopic, name)
    try:
        header = FILE.about(file)
        mapped = arrays_of_format_1(file, header) if header["format"] == 1 else FILE.open(file)[0]
        if parts.keys() == header["parts"].keys():
            arrays = {name: array.copy() for name, array in mapped.items()}
            return rebuild(header["model"], arrays, parts, migration_from(header["format"]))
    except ValueError as error:
        raise ValueError(f"Cannot load {str(file)!r}: {error}.") from None
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"Cannot load {str(file)!r}: it is damaged ({error!r}).") from None
    raise _wrong_parts(file, header["parts"], parts)


def notes_in(file: Path) -> dict[str, Any]:
    """Return the `notes` that a model file was written with."""
    about = FILE.about(file)
    arrays = FILE.open(file)[0] if about["format"] > 1 else {}
    noted = {name.removeprefix(_NOTED): a.copy() for name, a in arrays.items() if name.startswith(_NOTED)}
    return about.get("notes", {}) | noted


def _wrong_parts(file: Path, needed: Mapping[str, str], given: Mapping[str, Any]) -> ValueError:
    call = f"cotopic.load({str(file)!r}{''.join(f', {name}=...' for name in needed)})"
    if missing := [f"{name} ({what})" for name, what in needed.items() if name not in given]:
        return ValueError(f"{str(file)!r} does not store your own {' and '.join(missing)}. Pass it: {call}.")
    unused = ", ".join(sorted(given.keys() - needed))
    return ValueError(f"{str(file)!r} has no use for {unused}. Call {call}.")


class Flattener:
    """Turns an object into a JSON tree, and collects the arrays and the user's code that it refers to.

    Attributes:
        arrays: The arrays, by the path of attributes that first led to each.
        parts: A description of each of the user's own objects, such as a program or a tokeniser, by the
            name of the argument of `load` that will take it.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.parts: dict[str, str] = {}
        self._names = {id(definition): name for name, definition in SAVED.items()}
        self._seen: dict[int, tuple[Any, Any]] = {}  # Holding the value keeps its id from being used again.

    def tree(self, value: Any, path: tuple[str, ...] = (), *, is_argument: bool = False) -> Any:
        """Return the node for a value, which the attributes in `path` lead to."""
        is_finite = type(value) is float and math.isfinite(value)
        if value is None or type(value) in (bool, int, str) or is_finite:
            return value
        if id(value) not in self._seen:
            node = self._data(value, path, is_argument) or self._code(value, path, is_argument)
            self._seen[id(value)] = value, node
        return self._seen[id(value)][1]

    def _data(self, value: Any, path: tuple[str, ...], is_argument: bool) -> dict[str, Any] | None:
        """Return the node for a container or an array, or None for anything else."""

        def inner(item: Any, *name: str) -> Any:
            return self.tree(item, (*path, *name), is_argument=is_argument)

        kind = type(value)
        if kind is float:
            return {"is": "float", "value": str(value)}
        if kind in _COLLECTIONS.values():
            items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return {"is": kind.__name__, "items": list(map(inner, items))}
        if isinstance(value, dict):
            named = ((key, item, () if is_argument else (str(key),)) for key, item in value.items())
            return {"is": "dict", "items": [[inner(key), inner(item, *name)] for key, item, name in named]}
        if isinstance(value, np.generic):
            return {"is": "scalar", "array": inner(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            by_columns = value.flags.f_contiguous and value.ndim > 1  # Sums round by the layout in memory.
            name = self._keep(np.asarray(value.T if by_columns else value, order="C"), path)
            return {"is": "array", "name": name, "by_columns": by_columns}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            text = json.dumps(list(map(inner, value.ravel().tolist())))  # The header has little room.
            name = self._keep(np.frombuffer(text.encode(), np.uint8), path)
            return {"is": "objects", "name": name, "shape": value.shape, "texts": value.dtype.kind == "U"}
        if isinstance(value, jax.Array):
            if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
                data = inner(np.asarray(jax.random.key_data(value)))
                return {"is": "key", "data": data, "generator": str(jax.random.key_impl(value))}
            return {"is": "on_device", "array": inner(np.asarray(value))}
        if kind in _SPARSE.values():
            rows = sparse.csr_array(value)
            arrays = [inner(getattr(rows, name), name) for name in ("data", "indices", "indptr")]
            return {"is": "sparse", "class": kind.__name__, "shape": rows.shape, "arrays": arrays}
        if kind is np.random.RandomState:
            return {"is": "random_state", "state": inner(value.get_state())}
        return None

    def _code(self, value: Any, path: tuple[str, ...], is_argument: bool) -> dict[str, Any]:
        """Return the node for a function or an instance: by its registered name, or as one of `parts`."""
        kind = type(value)
        if kind is partial:
            keywords = {k: self.tree(v, (*path, k), is_argument=True) for k, v in value.keywords.items()}
            function, args = self.tree(value.func, path), self.tree(value.args, path, is_argument=True)
            return {"is": "partial", "function": function, "args": args, "keywords": keywords}
        if kind is FrozenEstimator:
            return {"is": "frozen", "estimator": self.tree(value.estimator, path)}
        if id(value) in self._names and not isinstance(value, type):
            return {"is": "function", "name": self._names[id(value)]}
        if id(kind) in self._names:
            arguments = value.get_params(deep=False) if isinstance(value, BaseEstimator) else {}
            state = {
                name: self.tree(item, (*path, name), is_argument=name in arguments)
                for name, item in (value._asdict() if hasattr(kind, "_fields") else vars(value)).items()
                if not isinstance(getattr(kind, name, None), cached_property)
            }
            return {"is": "object", "class": self._names[id(kind)], "state": state}
        leaves = jax.tree.leaves(value)
        if path and leaves and all(isinstance(leaf, np.ndarray) for leaf in leaves):  # a network's weights
            return self.tree(named(value), path)
        described = _name(value if hasattr(value, "__qualname__") else kind)
        is_encoder = path[-1:] == ("encoder",) and hasattr(value, "encode")
        if not is_encoder and (hasattr(value, "fit") or not path or not (is_argument or callable(value))):
            raise TypeError(
                f"Cannot save {'.'.join(path) or 'the model'}: it is a {described}, from outside cotopic. "
                "Only cotopic's own estimators are stored."
            )
        argument = _unused(re.sub(r"\W", "_", path[-1]).strip("_"), self.parts)
        self.parts[argument] = described
        return {"is": "part", "argument": argument}

    def _keep(self, array: np.ndarray, path: tuple[str, ...]) -> str:
        name = _unused(".".join(path), {*self.arrays, "checksum"})
        self.arrays[name] = array
        return name


def rebuild(node: Any, arrays: Mapping[str, np.ndarray], parts: Mapping[str, Any], migrate: Migration) -> Any:
    """Return the object that a tree describes. `migrate` updates each class and state, innermost first."""
    inner = partial(rebuild, arrays=arrays, parts=parts, migrate=migrate)
    match node:
        case None | bool() | int() | float() | str():
            return node
        case {"is": "float", "value": value}:
            return float(value)
        case {"is": "list" | "tuple" | "set" | "frozenset" as kind, "items": items}:
            return _COLLECTIONS[kind](map(inner, items))
        case {"is": "dict", "items": items}:
            return {inner(key): inner(item) for key, item in items}
        case {"is": "scalar", "array": array}:
            return inner(array)[()]
        case {"is": "array", "name": name, "by_columns": by_columns}:
            return arrays[name].T if by_columns else arrays[name]
        case {"is": "objects", "name": name, "shape": shape, "texts": texts}:
            objects = np.fromiter(map(inner, json.loads(arrays[name].tobytes())), object).reshape(shape)
            return objects.astype(str) if texts else objects
        case {"is": "key", "data": data, "generator": generator}:
            return jax.random.wrap_key_data(inner(data), impl=generator)
        case {"is": "on_device", "array": array}:
            return jax.device_put(inner(array))
        case {"is": "sparse", "class": kind, "shape": shape, "arrays": members}:
            rows = sparse.csr_array(tuple(map(inner, members)), shape=tuple(shape))
            rows.check_format(full_check=True)
            return _SPARSE[kind](rows)
        case {"is": "random_state", "state": state}:
            (generator := np.random.RandomState()).set_state(inner(state))
            return generator
        case {"is": "partial", "function": function, "args": args, "keywords": keywords}:
            return partial(inner(function), *inner(args), **{key: inner(v) for key, v in keywords.items()})
        case {"is": "frozen", "estimator": estimator}:
            return FrozenEstimator(inner(estimator))
        case {"is": "function", "name": name}:
            return _registered(migrate(name, {})[0])
        case {"is": "object", "class": name, "state": state}:
            name, state = migrate(name, {key: inner(item) for key, item in state.items()})
            return state if name == "dict" else _instance(_registered(name), state)
        case {"is": "part", "argument": argument}:
            return parts[argument]
    raise ValueError(f"it holds an entry of an unknown kind, {node!r:.60}")


def _instance(kind: Any, state: dict[str, Any]) -> Any:
    """Return an instance with this state. A field that is newer than the file takes its default."""
    if issubclass(kind, tuple):
        return kind(**state)
    instance = object.__new__(kind)
    if is_dataclass(kind):
        state = {f.name: f.default for f in fields(kind) if f.init and f.default is not MISSING} | state
    vars(instance).update(state)
    return instance


def _name(definition: Any) -> str:
    return f"{getattr(definition, '__module__', None) or 'builtins'}.{definition.__qualname__}"


def _registered(name: str) -> Any:
    if name not in SAVED:
        raise ValueError(f"it refers to {name!r}, which is no part of a model in this version of cotopic")
    return SAVED[name]


def _unused(name: str, taken: Collection[str]) -> str:
    candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
