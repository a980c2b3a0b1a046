"""Where a fit runs: on JAX's default device, or on every device of a mesh, which may span hosts."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from itertools import chain, pairwise
from typing import Any, Self

import jax
import jaxlib
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_AXIS = "devices"
# XLA's fusions for the library YNNPACK miscompile a large product that a reduction follows (JAX issue 39103).
_SAFE_COMPILER = {"xla_cpu_experimental_ynn_fusion_type": ""}
# These compile in half the time, and the code is as fast.
_QUICK_COMPILER = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}


@dataclass(frozen=True)
class Devices:
    """The devices in one row. An array is either whole on each of them, or cut among them along one axis."""

    mesh: Mesh | None = None

    @classmethod
    def of(cls, mesh: Mesh | None) -> Self:
        if mesh is None:
            return cls()
        if not isinstance(mesh, Mesh):
            raise TypeError(
                f"mesh must be a jax.sharding.Mesh, got {mesh!r}. For every device, pass "
                "jax.make_mesh((jax.device_count(),), ('devices',))."
            )
        # A new mesh has automatic axes, so that the compiler partitions a program that knows of none.
        return cls(Mesh(np.array(sorted(mesh.devices.flat, key=lambda d: (d.process_index, d.id))), (_AXIS,)))

    @property
    def count(self) -> int:
        return 1 if self.mesh is None else self.mesh.size

    @property
    def are_cpus(self) -> bool:
        return (jax.default_backend() if self.mesh is None else self.mesh.devices[0].platform) == "cpu"

    @property
    def memory(self) -> int:
        """The bytes of one device, or 0 if it does not say."""
        device = jax.local_devices()[0] if self.mesh is None else self.mesh.local_devices[0]
        return (device.memory_stats() or {}).get("bytes_limit", 0)

    @property
    def span_hosts(self) -> bool:
        return self.mesh is not None and self.mesh.is_multi_process

    @property
    def is_first_host(self) -> bool:
        return self.mesh is None or self.mesh.devices[0].process_index == jax.process_index()

    @property
    def whole(self) -> NamedSharding | None:
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec())

    def cut(self, axis: int) -> NamedSharding | None:
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec(*[None] * axis, _AXIS))

    def rounded(self, length: int) -> int:
        """The least length that holds `length` and can be cut evenly."""
        return -(-length // self.count) * self.count

    def own(self, length: int) -> slice:
        """This host's part of an axis that is cut."""
        if self.mesh is None:
            return slice(0, length)
        [places] = np.nonzero([device.process_index == jax.process_index() for device in self.mesh.devices])
        return slice(places[0] * length // self.count, (places[-1] + 1) * length // self.count)

    def put(self, tree: Any, shardings: Any = None) -> Any:
        """Host arrays on the devices; whole by default. Of one that is cut, a host gives its `own` part."""
        if self.span_hosts:
            return jax.make_array_from_process_local_data(shardings or self.whole, tree)
        return jax.device_put(tree, shardings or self.whole)

    def get(self, tree: Any) -> Any:
        """Arrays on every host, whole."""
        return jax.device_get(jax.jit(_same, out_shardings=self.whole)(tree) if self.span_hosts else tree)

    def side_by_side(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """`map`, with a thread for each call. Not on a mesh, whose devices need their work in one order."""
        if self.mesh is not None:
            return list(map(function, *arguments))
        device = jax.config.jax_default_device  # type: ignore[attr-defined]

        def call(*some: Any) -> Any:
            with jax_defaults(), jax.default_device(device):  # JAX's settings belong to a thread.
                return function(*some)

        with ThreadPoolExecutor() as threads:
            return list(threads.map(call, *arguments))

    def agree(self, value: np.ndarray) -> bool:
        """Whether every host has this `value`."""
        if not self.span_hosts:  # JAX's own `assert_equal` waits for every process, in the mesh or not.
            return True
        copies = np.stack([value] * self.count)[self.own(self.count)]
        return bool(np.all(self.get(self.put(copies, self.cut(0))) == value))


@contextmanager
def jax_defaults() -> Iterator[None]:
    """Set aside the caller's `jax.set_mesh` and 64-bit mode. This is a decorator too.

    The kernels are written for 32 bits, and only a `mesh` argument says where they run.
    """
    with jax.set_mesh(None), jax.enable_x64(False):
        yield


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` for a function that the host calls, and no other traces.

    Every matrix product in it, a user's own too, has full precision. By default a GPU keeps three digits.
    """

    @wraps(function)
    def precise(*args: Any, **kwargs: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    if jaxlib.__version__.startswith("0.10.") and jax.default_backend() == "cpu":
        options["compiler_options"] = _SAFE_COMPILER | _QUICK_COMPILER
    return jax.jit(precise, **options)


@contextmanager
def advising_on_memory(advice: str) -> Iterator[None]:
    """Turn JAX's report of a full device into a `MemoryError` with this advice. It is a decorator too."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if error.error_code_string != "RESOURCE_EXHAUSTED":
            raise
        raise MemoryError(f"The device ran out of memory. {advice}") from error


def fetched(results: Iterable[Any]) -> Iterator[Any]:
    """Each result on the host. The next is prepared and started first, so that the device never waits."""
    return (jax.device_get(result) for result, _ in pairwise(chain(results, [None])))


def _same(tree: Any) -> Any:
    return tree
