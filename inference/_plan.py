"""Which update each site of a program got, and why."""

from dataclasses import dataclass
from typing import Self

from cotopic.inference._kernels import Kernels
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._program import Program
from cotopic.runtime import saved

# For each role of `Sites`, the conjugate method's update and the reason for it.
_ROLES = {
    "conjugate": ("natural gradient", "it is a Dirichlet, Beta or Gamma"),
    "other": ("a normal guide", "it has no counts of its own"),
    "params": ("gradient ascent", "it is a point estimate"),
    "local_conjugate": ("conjugate updates", "it is a document's Dirichlet, Beta or Gamma"),
    "local_other": ("Laplace's approximation", "it is a document's, and has no counts of its own"),
    "discrete": ("summed out", "it is discrete"),
    "observed": ("", "it is observed"),
}


@saved("Plan")
@dataclass(frozen=True)
class Plan:
    """What a fit did with each site of its program. Print it for a table.

    Attributes:
        steps: Each site's update in the fit's steps.
        sampler: Each site's update in the sampler, or nothing if that did not run.
        reasons: Why each site got its update.
    """

    steps: dict[str, str]
    sampler: dict[str, str]
    reasons: dict[str, str]

    @classmethod
    def of(cls, program: Program, method: type, kernels: Kernels | None = None) -> Self:
        """Return the plan of a fit by this kind of method, and by the sampler if it has `kernels`."""
        steps, sampler, reasons = {}, {}, {}
        for role, (update, reason) in _ROLES.items():
            for name in getattr(program.sites, role):
                if update and not issubclass(method, NaturalGradient):
                    update, reason = "" if kernels else method.__name__, "the fit was given that method"
                steps[name], reasons[name] = update, reason
                if kernels:
                    sampler[name], reasons[name] = kernels.of[name].value
        return cls(steps, sampler, reasons | dict.fromkeys(program.stated, "its `infer` says so"))

    def __str__(self) -> str:
        columns = {"site": {name: name for name in self.reasons}}
        columns |= {"steps": self.steps, "sampler": self.sampler, "why": self.reasons}
        filled = [[title, *cells.values()] for title, cells in columns.items() if any(cells.values())]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in filled]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
