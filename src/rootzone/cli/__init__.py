"""The commands: parse, call the Python API, print."""

import sys

from rootzone.cli.commands import app
from rootzone.errors import RootzoneError


def main() -> None:
    try:
        app(prog_name="rootzone")
    except RootzoneError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
