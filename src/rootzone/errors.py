"""The one error that users see, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class RootzoneError(ValueError):
    """Bad input. The message names the file or setting, the cause and the cure."""


def suggest(word: str, choices: Iterable[str], most: int = 25) -> str:
    """A sentence that offers the choice nearest to `word`, or lists the choices."""
    by_case = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_case, n=1):
        return f"Did you mean '{by_case[near[0]]}'?"
    names = list(by_case.values())
    return f"Choose from: {', '.join(names[:most])}{', ...' if len(names) > most else '.'}"
