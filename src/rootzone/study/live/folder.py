"""`[live.folders.NAME]`: a folder in which logger exports and lab sheets appear."""

from typing import Annotated

from pydantic import AfterValidator, Field

from rootzone.study.section import Names, Section, Span

_Path = Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))]


class Folder(Section):
    path: _Path
    tables: Names | None = None
    """Of the study's `series` and `observations`. By default all that are not read from a store."""
    patterns: dict[str, _Path] = Field(default_factory=dict)
    """By table, what its files are called here, in place of its own `path`."""
    every: Span = "10s"
    settle: Span = "5s"
    """How long a file must stay as it is before it is read."""
