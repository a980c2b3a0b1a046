"""Utilities that all engines share: devices, files, a sparse layout, similarity and argument checks.

Nothing here is public. The names load on first use, so that reading a corpus does not wait for JAX.
"""

from typing import TYPE_CHECKING

from cotopic.runtime._lazy import lazy_imports as lazy_imports

if TYPE_CHECKING:
    from cotopic.runtime._atomic import (
        Content as Content,
        PathLike as PathLike,
        write_atomically as write_atomically,
    )
    from cotopic.runtime._checkpoint import Checkpoint as Checkpoint, check_hosts_agree as check_hosts_agree
    from cotopic.runtime._checks import check_count as check_count, is_count as is_count
    from cotopic.runtime._container import SAVED as SAVED, Container as Container, saved as saved
    from cotopic.runtime._devices import (
        Devices as Devices,
        advising_on_memory as advising_on_memory,
        fetched as fetched,
        jax_defaults as jax_defaults,
        jit as jit,
    )
    from cotopic.runtime._folder import (
        Manifest as Manifest,
        ResultsFolder as ResultsFolder,
        file_digest as file_digest,
    )
    from cotopic.runtime._progress import (
        progress as progress,
        progress_if_slow as progress_if_slow,
        tracked as tracked,
    )
    from cotopic.runtime._ragged import (
        RUN as RUN,
        count_runs as count_runs,
        cut_into_runs as cut_into_runs,
        power_of_two as power_of_two,
        ranges as ranges,
        slice_width as slice_width,
    )
    from cotopic.runtime._similarity import (
        Kernel as Kernel,
        Points as Points,
        blocks as blocks,
        widened as widened,
    )
    from cotopic.runtime._warnings import warn as warn

__getattr__ = lazy_imports(__name__)
