"""The registry of portfolio members by name. Member modules are imported lazily."""

import importlib
from dataclasses import dataclass

lazy from evolab.algorithms.member import Context, Member


@dataclass(frozen=True)
class MemberKind:
    """A member's registry entry: display metadata and a factory."""

    name: str
    title: str
    description: str
    learns_linkage: bool = True
    module: str | None = None
    """The module of this package that defines `new_member(context)`. Defaults to `name`."""

    def create_member(self, context: Context) -> Member:
        module = importlib.import_module(f"{__package__}.{self.module or self.name}")
        member: Member = module.new_member(context)
        return member


_SIMPLEST_FIRST = (
    MemberKind(
        "hill_climber", "Hill climber", "Flips one bit at a time, and restarts when none gains.", False
    ),
    MemberKind(
        "lambda_lambda",
        "(1+(λ,λ)) GA",
        "Mutates one string heavily, then keeps the flips that helped.",
        False,
    ),
    MemberKind(
        "ga", "Doubling GA", "The genetic algorithm: tournaments, crossover and mutation.", False, "ga_member"
    ),
    MemberKind("umda", "UMDA", "Learns how often each bit should be 1, with no ties between bits.", False),
    MemberKind("ecga", "ECGA", "Learns which bits form groups, and copies each group whole."),
    MemberKind("hboa", "hBOA", "Learns a network of ties between bits, and keeps rival solutions alive."),
    MemberKind("gomea", "GOMEA", "Learns a tree of groups of bits, and copies each group that does no harm."),
    MemberKind(
        "p3", "P3", "Climbs, then mixes with a pyramid of ever better strings that it never discards."
    ),
    MemberKind(
        "gi_gomea", "GI-GOMEA", "Gene-invariant GOMEA: it swaps groups, so no bit's value is ever lost."
    ),
)
MEMBERS = {kind.name: kind for kind in _SIMPLEST_FIRST}
