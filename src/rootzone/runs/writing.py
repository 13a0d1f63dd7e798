"""Writing results so that they appear whole or not at all, and so that users' text stays text."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from rootzone.errors import RootzoneError

CHARTS = "charts"
"""The folder beside every page."""


def check_free(folder: Path, own: Collection[str], *, overwrite: bool) -> None:
    """Refuse a place that holds anything but an earlier result of the same kind, whose files are named in `own`."""
    if not folder.exists():
        if not (parent := next(p for p in folder.absolute().parents if p.exists())).is_dir():
            raise RootzoneError(f"{parent} is a file, so {folder} cannot be made. Choose another folder.")
        return
    if not folder.is_dir():
        raise RootzoneError(f"{folder} is a file. Choose a new or empty folder.")
    if Path.cwd() == folder.resolve():
        raise RootzoneError(f"{folder} is the working folder. Choose a new folder for the result.")
    held = {path.name for path in folder.iterdir()} - {".DS_Store", "Thumbs.db"}
    if foreign := held - set(own):
        raise RootzoneError(f"{folder} holds '{min(foreign)}', which is not ours to replace. Choose another folder.")
    if held and not overwrite:
        raise RootzoneError(f"{folder} holds an earlier result. Choose another folder, or pass --overwrite.")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or folder at. It replaces `target` only if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    workspace = Path(tempfile.mkdtemp(prefix=".rootzone-", dir=target.parent))
    new, old = workspace / "new", workspace / "old"
    try:
        yield new
        if new.is_dir() and target.is_dir():
            target.rename(old)
        new.replace(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(workspace)


def _as_text(text: pl.Expr) -> pl.Expr:
    formula = text.str.contains(r"^[=+\-@\t\r]") & ~text.str.contains(r"^[+-]?[0-9.]+$")
    return pl.when(formula).then("'" + text).otherwise(text)


def is_stream(path: Path) -> bool:
    """A pipe or a device. /dev/stdout counts as a regular file while it is redirected to one, so it goes by name."""
    return (path.exists() and not path.is_file()) or path.absolute().parent in {Path("/dev"), Path("/dev/fd")}


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = table.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum()).columns
    table = table.with_columns(_as_text(pl.nth(table.get_column_index(n)).cast(pl.String)).alias(n) for n in texts)
    table.columns = pl.DataFrame({"name": table.columns}).select(_as_text(pl.col("name"))).to_series().to_list()
    if path.is_dir():
        raise RootzoneError(f"{path} is a folder. Give the name of a file, such as {path / 'result.csv'}.")
    if is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(table.write_csv())
        return
    with staged(path) as new:
        table.write_csv(new)
