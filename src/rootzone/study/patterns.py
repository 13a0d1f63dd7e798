"""Names that carry a site or a depth, such as `{site}_SM_{depth}`."""

import re
from dataclasses import dataclass
from functools import cache

_CENTIMETRES = {"mm": 0.1, "cm": 1.0, "m": 100.0, "in": 2.54, "inch": 2.54, "inches": 2.54, "ft": 30.48}
_SLOTS = {"{site}": r"(?P<site>.+?)", "{depth}": r"(?P<depth>-?\d+(?:[.,]\d+)?)\s*(?P<unit>mm|cm|m|in|ft)?"}


@dataclass(frozen=True)
class Match:
    name: str
    """The header without its site, in the pattern's own letter case."""
    site: str | None
    depth: str | None


def centimetres(depth: str) -> float:
    found = re.fullmatch(r"\s*(-?\d+(?:[.,]\d+)?)\s*([a-z]+)\s*", depth.lower())
    if not found or found[2] not in _CENTIMETRES:
        raise ValueError(f"'{depth}' is not a depth. Write a number and a unit, like \"5 cm\".")
    return abs(float(found[1].replace(",", "."))) * _CENTIMETRES[found[2]]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{\w*\})", pattern)
    if set(slots := pieces[1::2]) - _SLOTS.keys() or not 0 < len(slots) == len(set(slots)):
        raise ValueError(f"'{pattern}' must hold {{site}} or {{depth}}, each at most once, and no other braces.")
    if not _without_site(pattern):
        raise ValueError(f"'{pattern}' leaves no name for the variable. Add the text that the headers share.")
    return re.compile("".join(_SLOTS.get(piece) or re.escape(piece) for piece in pieces), re.IGNORECASE)


def match(pattern: str, header: str) -> Match | None:
    """A depth with no unit is in centimetres."""
    if not (found := compiled(pattern).fullmatch(header.strip())):
        return None
    name, depth = _without_site(pattern), None
    if "{depth}" in pattern:
        name = name.replace("{depth}", found.string[found.start("depth") : max(found.end("depth"), found.end("unit"))])
        depth = f"{found['depth']} {(found['unit'] or 'cm').lower()}"
    return Match(name, found.groupdict().get("site"), depth)


def _without_site(pattern: str) -> str:
    return re.sub(r"\{site\}[ _.:/-]?(?=.)|[ _.:/-]?\{site\}$", "", pattern)
