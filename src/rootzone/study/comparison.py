"""`[compare.NAME]`: variations of a study, to be scored on identical splits."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from rootzone.study.section import Section

Changes = dict[str, Any]
"""Tables and keys of a study, to lay over its own."""
MOST_CASES = 2000
AS_IS = "the study as it is"


class Place(NamedTuple):
    """Of a case in a paper's tables."""

    table: str
    column: str
    row: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self)) or AS_IS


class Comparison(Section):
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], Field(min_length=1, max_length=100)] = (0, 1, 2)
    set: Changes = Field(default_factory=dict)
    """For all cases."""
    cases: dict[str, Changes] = Field(default_factory=dict)
    across: dict[str, Changes] = Field(default_factory=dict)
    """More named changes, each tried with every case and the whole grid, and shown in tables of its own."""
    grid: Changes = Field(default_factory=dict)
    """Lists of values. Every combination is tried with every case."""
    sweep: Changes = Field(default_factory=dict)
    """Lists of values, each tried alone with the first case."""
    full: Changes = Field(default_factory=dict)
    """Keys of this table, for the full size."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for keys, values in (*_leaves(self.grid), *_leaves(self.sweep)):
            if not isinstance(values, list | tuple) or not values:
                raise ValueError(f"`{'.'.join(keys)}` must be a list of the values to try.")
        count = (
            max(1, len(self.across)) * max(1, len(self.cases)) * prod(len(values) for _, values in _leaves(self.grid))
        )
        if count + sum(len(values) for _, values in _leaves(self.sweep)) > MOST_CASES:
            raise ValueError(f"it has over {MOST_CASES:,} cases. Part it, or use `sweep` in place of `grid`.")
        if self.full:
            self.at_full_size()
        return self

    def at_full_size(self) -> "Comparison":
        return Comparison.model_validate(self.model_dump(exclude={"full"}) | self.full)

    def variations(self) -> dict[Place, list[Changes]]:
        """Each case, and the changes to lay over the study in turn. The first is the one to compare with."""
        axes = [[_one(keys, value) for value in values] for keys, values in _leaves(self.grid)]
        found = {}
        for (table, wide), (name, case), *point in product(
            *((named or {"": {}}).items() for named in (self.across, self.cases)), *axes
        ):
            found[Place(table, name, ", ".join(words for words, _ in point))] = [
                wide,
                case,
                *(change for _, change in point),
            ]
        first = next(iter(found.values()))
        swept = (_one(keys, value) for keys, values in _leaves(self.sweep) for value in values)
        return found | {Place("", "", words): [*first, change] for words, change in swept}


def _leaves(tables: Mapping[str, Any], within: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in tables.items():
        keys = (*within, *([key] if within else key.split(".")))
        yield from _leaves(value, keys) if isinstance(value, Mapping) else [(keys, value)]


def _one(keys: tuple[str, ...], value: Any) -> tuple[str, Changes]:
    shown = (" + ".join(map(str, value)) or "none") if isinstance(value, list | tuple) else value
    words = str(shown) if keys == ("model", "name") else f"{keys[-1]} = {shown}"
    for key in reversed(keys):
        value = {key: value}
    return words, value
