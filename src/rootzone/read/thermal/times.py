"""When a thermal image was taken."""

from datetime import datetime
from pathlib import Path
from typing import Any

import tifffile
from PIL import ExifTags, JpegImagePlugin

from rootzone.read.thermal.rasters import TIFF_SIGNATURES


def taken(path: Path) -> datetime | None:
    """From the file's own tags, with an offset only if they give one. None if they do not say, or cannot be read."""
    try:
        tags = _tags(path)
    except Exception:  # what is wrong with a file is said when it is read
        return None
    stamp, offset = (str(tags.get(key, "")).strip("\0 ") for key in ("DateTimeOriginal", "OffsetTimeOriginal"))
    for text in (stamp + offset, stamp):
        try:
            return datetime.fromisoformat(text[:10].replace(":", "-") + text[10:]) if len(stamp) > 10 else None
        except ValueError:
            continue
    return None


def _tags(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        signature = stream.read(4)
    if signature[:2] == b"\xff\xd8":
        # A JPEG's plain DateTime is that of its last edit.
        with JpegImagePlugin.JpegImageFile(path) as image:
            exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
        return {ExifTags.TAGS.get(code, ""): value for code, value in exif.items()}
    if signature in TIFF_SIGNATURES:
        with tifffile.TiffFile(path) as tiff:
            tags = tiff.pages.first.tags
            return {"DateTimeOriginal": tags.valueof("DateTime", ""), **tags.valueof("ExifTag", {})}
    return {}
