"""`[captures.NAME]`: the files of a camera or scanner, and how to measure them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from rootzone.study.captures.cloud import CloudCaptures
from rootzone.study.captures.common import Captures
from rootzone.study.captures.cube import CubeCaptures
from rootzone.study.captures.leaves import LeafCaptures
from rootzone.study.captures.photo import PhotoCaptures
from rootzone.study.captures.thermal import ThermalCaptures
from rootzone.study.section import Section, Span, one_of

KINDS: dict[str, type[Captures]] = {
    "cube": CubeCaptures,
    "thermal": ThermalCaptures,
    "cloud": CloudCaptures,
    "leaves": LeafCaptures,
    "photo": PhotoCaptures,
}
CAPTURES = "captures"
"""The name of the table of observations that they become."""


def _of_its_kind(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if "kind" not in given:
        raise ValueError(f"it needs a `kind`: {', '.join(KINDS)}.")
    kind = one_of(given["kind"], KINDS, "a kind of capture")
    return KINDS[kind].model_validate(given | {"kind": kind})


AnyCaptures = Annotated[SerializeAsAny[Captures], BeforeValidator(_of_its_kind)]


class Extraction(Section):
    """`[extract]`"""

    tolerance: Span = "10min"
    """How far apart in time several sensors' captures of one site may be, to share a row."""
    by: str | None = None
    """The attribute of the sites, or the column, by which traits are summarised."""
