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
_CPU_COMPILER = {
    # XLA's fusions for the library YNNPACK miscompile or crash on some products that a reduction follows (JAX
    # issues 39103, 39257 and 40412), and fits are no slower without them.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # This compiles sooner, and the code is as fast.
    "xla_backend_optimization_level": 1,
}
# Python 3.11 can have no later JAX than 0.10. There the older emitters compile in half the time, and a loop
# that is divided among threads is not vectorised, and can take five times as long.
if jaxlib.__version__.startswith("0.10."):
    _CPU_COMPILER["xla_cpu_use_fusion_emitters"] = False
    _CPU_COMPILER["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
# By default XLA compiles and times many kernels for each matrix product on a GPU. That takes seconds of every
# fit, whose products are too thin to gain from it.
_GPU_COMPILER = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


@dataclass(frozen=True)
class Devices:
    """The devices as a one-dimensional mesh. An array is either replicated, or sharded along one axis."""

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
        """The sharding that replicates an array on every device."""
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec())

    def cut(self, axis: int) -> NamedSharding | None:
        """Return the sharding that splits an array along `axis`."""
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec(*[None] * axis, _AXIS))

    def rounded(self, length: int) -> int:
        """Return `length` rounded up to a multiple of the number of devices."""
        return -(-length // self.count) * self.count

    def own(self, length: int) -> slice:
        """Return this host's part of a sharded axis."""
        if self.mesh is None:
            return slice(0, length)
        [places] = np.nonzero([device.process_index == jax.process_index() for device in self.mesh.devices])
        return slice(places[0] * length // self.count, (places[-1] + 1) * length // self.count)

    def put(self, tree: Any, shardings: Any = None) -> Any:
        """Return host arrays on the devices, replicated by default. Of a sharded one, pass the `own` part."""
        if self.span_hosts:
            return jax.make_array_from_process_local_data(shardings or self.whole, tree)
        return jax.device_put(tree, shardings or self.whole)

    def get(self, tree: Any) -> Any:
        """Return device arrays as whole NumPy arrays, on every host."""
        return jax.device_get(jax.jit(_same, out_shardings=self.whole)(tree) if self.span_hosts else tree)

    def side_by_side(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Return `map`'s results, with a thread for each call. On a mesh the calls must run in order."""
        if self.mesh is not None:
            return list(map(function, *arguments))
        device = jax.config.jax_default_device  # type: ignore[attr-defined]

        def call(*some: Any) -> Any:
            with jax_defaults(), jax.default_device(device):  # JAX's settings belong to a thread.
                return function(*some)

        with ThreadPoolExecutor() as threads:
            return list(threads.map(call, *arguments))

    def agree(self, value: np.ndarray) -> bool:
        """Return whether every host has the same `value`."""
        if not self.span_hosts:  # JAX's own `assert_equal` waits for every process, in the mesh or not.
            return True
        copies = np.stack([value] * self.count)[self.own(self.count)]
        return bool(np.all(self.get(self.put(copies, self.cut(0))) == value))


@contextmanager
def jax_defaults() -> Iterator[None]:
    """Suspend the caller's `jax.set_mesh` and 64-bit mode. This also works as a decorator.

    The kernels are written for 32 bits, and only a `mesh` argument says where they run.
    """
    with jax.set_mesh(None), jax.enable_x64(False):
        yield


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Return `jax.jit` of a function that is called from the host, and never traced by another.

    Every matrix product in it, a user's own too, has full precision. By default a GPU keeps three digits.
    """

    @wraps(function)
    def precise(*args: Any, **kwargs: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    compiler: Any = {"cpu": _CPU_COMPILER, "gpu": _GPU_COMPILER}.get(jax.default_backend())
    return jax.jit(precise, compiler_options=compiler, **options)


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
    """Yield each result on the host. The next one is dispatched first, so that the device never waits."""
    return (jax.device_get(result) for result, _ in pairwise(chain(results, [None])))


def _same(tree: Any) -> Any:
    return tree
