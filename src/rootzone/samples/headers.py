"""From a file's headers to the study's names: renaming, and headers that carry a site or a depth."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read import Log
from rootzone.study.data import Series
from rootzone.study.patterns import Match, match

Wish = Callable[[str], bool]


def meaning(series: Series, header: str) -> Match:
    name = next((new for old, new in series.rename.items() if old.casefold() == header.casefold()), header)
    return next(filter(None, (match(pattern, name) for pattern in series.headers)), Match(name, None, None))


def chosen(series: Series, wanted: Collection[str], also: Wish | None, available: Collection[str]) -> dict[str, Match]:
    """The headers to read. Those that may be there in another spelling are asked for too: the reader knows them."""
    names = {name.casefold(): name for name in wanted}
    headers = {}
    for header in available:
        found = meaning(series, header)
        if found.name.casefold() in names or (also and also(found.name)):
            headers[header] = replace(found, name=names.get(found.name.casefold(), found.name))
    renamed, taken = {new: old for old, new in series.rename.items()}, {old.casefold() for old in series.rename}
    for name in set(wanted) - {found.name for found in headers.values()}:
        if name in renamed or name.casefold() not in taken:
            headers[renamed.get(name, name)] = Match(name, None, None)
    return {header: found for header, found in headers.items() if not series.columns or found.name in series.columns}


def by_site(log: Log, site: str | None, headers: Mapping[str, Match]) -> Iterator[tuple[Log, str | None]]:
    """The log under the study's names, once for each site in its headers. A column that names no site serves all."""
    there = {header: found for header, found in headers.items() if header in log.values}
    sites: list[str | None] = list(dict.fromkeys(found.site for found in there.values() if found.site))
    for own in sites or [site]:
        source: dict[str, str] = {}
        for header, found in there.items():
            if found.site in {None, own} and (other := source.setdefault(found.name, header)) != header:
                raise RootzoneError(f"{log.name}: both '{other}' and '{header}' are '{found.name}'. `rename` one.")
        yield (
            replace(
                log,
                values=pl.DataFrame({name: log.values[header] for name, header in source.items()}),
                units={name: log.units[header] for name, header in source.items() if header in log.units},
                depths={n: depth for n, h in source.items() if (depth := there[h].depth or log.depths.get(h))},
            ),
            own,
        )
