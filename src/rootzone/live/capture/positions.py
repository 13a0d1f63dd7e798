"""The plants' positions, from the study or from its table."""

from pathlib import Path

from rootzone.errors import RootzoneError
from rootzone.read import Table, read_table
from rootzone.study.live.capture import AXES, CaptureControl, Point, check_sites


def read_positions(settings: CaptureControl, home: Path) -> dict[str, Point | None]:
    """Each site's point, in the order of a tour, and within the limits. Fixed cameras have none."""
    given = settings.positions
    if not isinstance(given, str):
        return dict(given) if isinstance(given, dict) and settings.gantry else dict.fromkeys(given)
    if not (path := home / given.replace("\\", "/")).is_file():
        raise RootzoneError(f"{path}: no such file, for `live.capture.positions`. Give a table of site, x, y and z.")
    table = read_table(path)
    sites = [site or "" for site in table.text("site")]
    try:
        check_sites(sites)
    except ValueError as error:
        raise RootzoneError(f"{path}: {error}") from None
    if not settings.gantry:
        return dict.fromkeys(sites)
    points = _points(table)
    for row, point in enumerate(points):
        if breach := settings.gantry.limits.breach(point):
            raise RootzoneError(f"{table.place([row])}: {breach}. Correct the position, in metres, or the limits.")
    return dict(zip(sites, points, strict=True))


def _points(table: Table) -> list[Point]:
    for axis in AXES:
        column = table.layout.directory[table.layout.require(axis)]
        if column.unit not in (None, "", "m"):
            raise RootzoneError(f"{table.name}: column '{axis}' is in {column.unit}. Give the positions in metres.")
        if len(empty := table.numbers(axis).is_null().arg_true()):
            raise RootzoneError(f"{table.place([empty[0]])}: column '{axis}' is empty. Give x, y and z in every row.")
    return list(zip(*(table.numbers(axis) for axis in AXES), strict=True))
