"""The Point Cloud Library's format."""

import struct
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pypcd4.pypcd4 import PointCloud

from rootzone.errors import RootzoneError
from rootzone.read.clouds.points import Points, binary_points, check_count, cut_short, header, lacks_axes, text_points

_MOST_VALUES, _MOST_UNPACKED = 10_000, 2_000_000_000


def read_pcd(path: Path, stream: BinaryIO) -> Points:
    """Only unpacking is left to pypcd4, which refuses older versions and text with uneven spaces."""
    head = {words[0]: words[1:] for words in header(stream, "DATA")}
    names = [name.lower() for name in head.get("FIELDS") or head["COLUMNS"]]
    if not {"x", "y", "z"} <= set(names):
        raise lacks_axes(path, names)
    count = int(head["POINTS"][0]) if "POINTS" in head else int(head["WIDTH"][0]) * int(head.get("HEIGHT", "1")[0])
    check_count(path, count)
    repeats = [int(word) for word in head.get("COUNT", ["1"] * len(names))]
    if len(repeats) != len(names) or min(repeats) < 1 or sum(repeats) > _MOST_VALUES:
        raise ValueError("COUNT does not fit FIELDS")
    places, encoding = [names.index(axis) for axis in "xyz"], head["DATA"][0].lower()
    if not count:
        return np.empty((0, 3))
    if encoding == "ascii":
        return text_points(path, stream, count, [sum(repeats[:place]) for place in places])
    starts = [0, *accumulate(int(size) * times for size, times in zip(head["SIZE"], repeats, strict=True))]
    if encoding == "binary":
        axes = {names[i]: (f"<{head['TYPE'][i].lower()}{head['SIZE'][i]}", starts[i]) for i in places}
        return binary_points(path, stream, count, starts[-1], axes)
    if encoding != "binary_compressed":
        raise ValueError(f"DATA {encoding}")
    packed, unpacked = struct.unpack("<II", stream.read(8))
    if (found := path.stat().st_size - stream.tell()) < packed:
        raise cut_short(path, packed, found, "bytes")
    if unpacked != count * starts[-1]:
        raise ValueError(f"{unpacked:,} bytes do not fit {count:,} points")
    if unpacked > _MOST_UNPACKED:
        raise RootzoneError(f"{path} unpacks to more than 2 GB. Save it with fewer fields, or as binary.")
    records = PointCloud.from_path(path).pc_data
    return np.column_stack([records[head["FIELDS"][place]] for place in places]).astype(float)
