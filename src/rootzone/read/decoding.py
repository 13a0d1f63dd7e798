"""Bytes to text."""

from pathlib import Path

from rootzone.errors import RootzoneError

# A table has too few letters to weigh encodings by: "T (°C)" is as good Big5 as it is cp1252, and UTF-8 with a rare
# sign can score worse than its own garbling. So the library gets candidates that the bytes alone tell apart, and
# next to no text to score.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 16_000_000
ENCODING_CURE = 'Save it as UTF-8, or for a table set `encoding`, such as "cp1250", "cp1251", "cp932" or "gb18030".'


def encoding_of(path: Path) -> str:
    """Python's name for the encoding of a text file."""
    from charset_normalizer import from_bytes

    match = from_bytes(_sample(path), cp_isolation=_ENCODINGS, steps=1, chunk_size=1, preemptive_behaviour=False).best()
    if match is None:
        raise RootzoneError(f"{path} is not text in UTF-8, UTF-16 or cp1252; if packed, unpack it. {ENCODING_CURE}")
    return match.encoding


def decode(path: Path, encoding: str | None = None) -> str:
    """The text of a file, with LF line ends and no byte-order mark."""
    encoding = encoding or encoding_of(path)
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise undecodable(path, encoding, error) from error


def undecodable(path: Path, encoding: str, error: Exception) -> RootzoneError:
    """The error for a file that is not in `encoding`."""
    return RootzoneError(f"{path} cannot be read as {encoding} ({error}). {ENCODING_CURE}")


def _sample(path: Path) -> bytes:
    """A small file whole, and the start of a large one."""
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if len(sample) < _SAMPLE_BYTES:
        return sample
    # Half a character would rule out the right encoding. None spans a cut after four aligned ASCII bytes.
    return sample[: next((end for end in range(len(sample), 0, -4) if sample[end - 4 : end].isascii()), None)]
