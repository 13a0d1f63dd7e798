"""What all tables of a study file share: strict keys, durations, and errors in plain words."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from rootzone.errors import suggest
from rootzone.read import zone

_SECONDS = {
    "ms|milliseconds?": 0.001,
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 604_800,
}
_AMOUNT = r"\s*(\d{1,9}(?:\.\d+)?)\s*"
_LONGEST_SECONDS = 100 * 366 * 86_400


def duration(text: str, step: timedelta | None = None) -> timedelta:
    """'30min', '1.5 h' or '7d'; and '7 steps', where there is a step."""
    units = _SECONDS | ({"steps?": step.total_seconds()} if step else {})
    for names, seconds in units.items():
        if found := re.fullmatch(rf"{_AMOUNT}(?:{names})\s*", text, re.IGNORECASE):
            if float(found[1]) * seconds > _LONGEST_SECONDS:
                raise ValueError(f"'{text}' is longer than a century. Check the number and its unit.")
            return timedelta(seconds=float(found[1]) * seconds)
    raise ValueError(f'\'{text}\' is not a duration. Write a number and a unit, like "30min", "24h" or "7d".')


def _span(text: str) -> str:
    if not duration(text):
        raise ValueError("it must be longer than zero.")
    return text


def _span_or_steps(text: str) -> str:
    duration(text, timedelta(seconds=1))
    return text


def _zone(name: str) -> str:
    zone(name)
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _midnight(moment: Any) -> Any:
    return datetime.combine(moment, time()) if type(moment) is date else moment


def one_of(value: Any, choices: Iterable[str], what: str) -> str:
    """The choice that `value` spells, in any letter case."""
    names = {choice.casefold(): choice for choice in choices}
    if (name := names.get(str(value).strip().casefold())) is None:
        raise ValueError(f"'{value}' is not {what}. {suggest(str(value), names.values(), most=60)}")
    return name


Span = Annotated[str, AfterValidator(_span)]
SpanOrSteps = Annotated[str, AfterValidator(_span_or_steps)]
Zone = Annotated[str, AfterValidator(_zone)]
Moment = Annotated[datetime, BeforeValidator(_midnight)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return given


def first_problem(error: ValidationError, within: str = "") -> str:
    """One of pydantic's findings as a sentence that starts with the key."""
    problem = error.errors()[0]
    # Past the keys, pydantic's path names list positions and the members of a union.
    keys = [key for key in problem["loc"] if isinstance(key, str) and not re.search(r"\[|^(str|int|float)$", key)]
    place = ".".join([within, *keys]).strip(".")
    if problem["type"] == "missing":
        return f"`{place}` is missing. Add it."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
    elif problem["type"] in {"model_type", "dict_type"}:
        reason = f"it should be a table of keys, not {problem['input']!r}."
    else:
        reason = f"{problem['msg'].replace('Input', 'it', 1).replace('tuple', 'list')}, not {problem['input']!r}."
    return f"`{place}`: {reason}" if place else reason
