"""Small ENVI files, written without the code under test."""

from pathlib import Path

import numpy as np

CODES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
AXES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}


def write_envi(header: Path, values, wavelengths=None, *, dtype="<u2", interleave="bil", data=None, offset=0, **keys):
    """`values` are [row, column, band]. In `keys`, _ stands for a space, and None leaves a key out."""
    values = np.asarray(values)
    stored = values.astype(dtype).transpose(AXES[interleave]).tobytes()
    (header.parent / data if data else header.with_suffix(".raw")).write_bytes(b"\xff" * offset + stored)
    fields = dict(zip(("lines", "samples", "bands"), values.shape, strict=True))
    fields |= {"data_type": CODES[dtype[1:]], "interleave": interleave, "byte_order": int(dtype[0] == ">")}
    fields |= {"header_offset": offset, "wavelength": wavelengths} | keys
    lines = [
        f"{key.replace('_', ' ')} = " + ("{" + ",\n ".join(map(str, value)) + "}" if np.ndim(value) else str(value))
        for key, value in fields.items()
        if value is not None
    ]
    header.write_text("\n".join(["ENVI", *lines]), encoding="utf-8")
    return header
