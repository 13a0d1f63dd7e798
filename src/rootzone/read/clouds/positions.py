"""Where the gantry was at each frame."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.clouds.points import Points
from rootzone.read.table import Table, read_table


def read_positions(path: Path, frames: Sequence[Path]) -> Points:
    """[frame, xyz]: by the column `file` if there is one, and otherwise in the order of the rows."""
    table = read_table(path)
    positions = np.column_stack([table.numbers(axis).to_numpy() for axis in "xyz"])
    if table.layout.find("file"):
        rows = _rows(table, frames)
    elif len(table) == len(frames):
        rows = list(range(len(frames)))
    else:
        raise RootzoneError(
            f"{path} has {len(table)} positions for the {len(frames)} frames from {frames[0]}. "
            "Give a row for each frame, or name the frames in a column `file`."
        )
    if blank := [row for row in rows if not np.isfinite(positions[row]).all()]:
        raise RootzoneError(f"{table.place(blank)}: x, y or z is missing. Fill it in, or remove the frame.")
    return positions[rows]


def _rows(table: Table, frames: Sequence[Path]) -> list[int]:
    """The row whose path ends most like each frame's, so that a table outlives the move to another computer."""
    by_name = defaultdict(list)
    for row, text in enumerate(table.text("file").fill_null("")):
        written = PurePosixPath(text.replace("\\", "/"))
        by_name[written.name].append((row, written.parent.parts[::-1]))
    rows = []
    for frame in frames:
        folders = frame.absolute().parent.parts[::-1]
        likeness = {
            row: int(np.cumprod([a == b for a, b in zip(parts, folders, strict=False)]).sum())
            for row, parts in by_name[frame.name] or by_name[frame.stem]
        }
        most = max(likeness.values(), default=0)
        best = [row for row, alike in likeness.items() if alike == most]
        if len(best) != 1:
            raise RootzoneError(
                f"{table.name} has {len(best) or 'no'} rows for {frame}. Give one in the column `file`."
            )
        rows += best
    return rows
