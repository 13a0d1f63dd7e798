"""Sites: their order, and the table of their attributes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rootzone.errors import RootzoneError
from rootzone.read import Table, read_table
from rootzone.samples.sources import Sources

ONLY_SITE = "all"
"""The site of a study whose logs name none."""


def natural(names: Iterable[str]) -> list[str]:
    """Sorted with digits as numbers: 'pot 5', 'pot 10', 'pot 100'."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


@dataclass(frozen=True)
class SiteTable:
    table: Table
    ids: list[str]

    @classmethod
    def read(cls, sources: Sources) -> "SiteTable":
        settings = sources.study.sites
        assert settings is not None
        table = read_table(sources.one("sites", settings.path), settings.reading())
        ids = table.text(settings.site)
        if len(twice := ids.drop_nulls().filter(ids.drop_nulls().is_duplicated())):
            raise RootzoneError(f"{table.name}: site '{twice[0]}' has two rows. Keep one.")
        return cls(table, ids.to_list())

    def marked(self, column: str) -> set[str]:
        cells = self.table.text(column).str.to_lowercase()
        return {
            site
            for site, cell in zip(self.ids, cells, strict=True)
            if cell not in {None, "no", "n", "false", "0", "-", "na"}
        }

    def attribute(self, name: str, sites: Sequence[str]) -> list[str]:
        values = dict(zip(self.ids, self.table.text(name), strict=True))
        if lacking := [site for site in sites if values.get(site) is None]:
            raise RootzoneError(f"{self.table.name}: site '{lacking[0]}' has no {name}. Add it to this table.")
        return [values[site] for site in sites]
