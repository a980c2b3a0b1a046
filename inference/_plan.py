"""Which update each site of a program got, and why."""

from dataclasses import dataclass, replace
from typing import Self

from cotopic.inference._document_chain import AVERAGED
from cotopic.inference._kernels import Kernels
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
_STATED = "its `infer` says so"


@saved("Plan")
@dataclass(frozen=True)
class Plan:
    """What a fit did with each site of its program. Print it for a table.

    Attributes:
        steps: Each site's update in the fit's steps.
        sampler: Each site's update in the sampler, or nothing if that did not run.
        reasons: Why each site got its update.
        share: The share of the documents that the sampler ran on. It is below 1 on a large corpus.
        biased: The documents' sites whose variational estimates the fit found to be off. If there are any,
            `infer` averages the draws of a Markov chain for each document.
        thinning: The sweeps between two draws of that chain.
    """

    steps: dict[str, str]
    sampler: dict[str, str]
    reasons: dict[str, str]
    share: float = 1.0
    biased: tuple[str, ...] = ()
    thinning: int = 1

    @classmethod
    def of_conjugate_steps(cls, program: Program) -> Self:
        """Return the plan of the default steps."""
        steps, reasons = {}, {}
        for role, (update, reason) in _ROLES.items():
            for name in getattr(program.sites, role):
                steps[name], reasons[name] = update, _STATED if name in program.stated else reason
        return cls(steps, {}, reasons)

    @classmethod
    def of_method(cls, program: Program, update: str) -> Self:
        """Return the plan of a method that gives every latent site one `update`."""
        plan = cls.of_conjugate_steps(program)
        latent = [name for name in plan.steps if name not in program.sites.observed]
        reasons = plan.reasons | dict.fromkeys(latent, "the fit was given that method")
        return cls(plan.steps | dict.fromkeys(latent, update), {}, reasons)

    def sampled(self, kernels: Kernels, share: float = 1.0) -> Self:
        """Return the plan, with a sampler that has these kernels and sees this `share` of the documents."""
        sampler = {name: kernels.of[name].value[0] for name in self.steps}
        reasons = {name: kernels.of[name].value[1] for name, why in self.reasons.items() if why != _STATED}
        return replace(self, sampler=sampler, reasons=self.reasons | reasons, share=share)

    def _with_documents_of(self, other: "Plan | None") -> Self:
        """Return the plan, with the other's way to solve new documents."""
        return self if other is None else replace(self, biased=other.biased, thinning=other.thinning)

    def __str__(self) -> str:
        columns = {"site": {name: name for name in self.reasons}}
        columns |= {"steps": self.steps, "sampler": self.sampler, "why": self.reasons}
        filled = [[title, *cells.values()] for title, cells in columns.items() if any(cells.values())]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in filled]
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        if self.share < 1:
            lines.append(f"The sampler ran on a random {100 * self.share:.3g}% of the documents.")
        if self.biased:
            names, sweeps = ", ".join(map(repr, self.biased)), AVERAGED * self.thinning
            lines.append(
                f"`infer` samples {sweeps:,} sweeps, since variational estimates are biased for {names}."
            )
        return "\n".join(lines)
