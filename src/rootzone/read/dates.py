"""Calendar dates in any spelling, and the order of day, month and year."""

import re
import unicodedata
from datetime import date

import numpy as np
import polars as pl

from rootzone.read.reading import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_DAY = 86_400_000_000

# English, Dutch, German, French, Spanish, Italian and Portuguese, without accents.
_MONTH_NAMES = (
    "january januari januar janner janvier enero gennaio janeiro",
    "february februari februar fevrier febrero febbraio fevereiro",
    "march maart mrt marz mrz maerz mars marzo marco",
    "april avril abril aprile",
    "may mei mai mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august augustus aout agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:letters]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for letters in (3, 4, len(name))
    if name[:letters] != "jui"  # June or July
}
_FILLER = re.compile(
    r"st|nd|rd|th|of|at|de|[年月日년월일]|(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
)


def read_date(text: str, order: DateOrder) -> date | None:
    """The date that `text` spells, or None. `order` applies only where the spelling leaves it open."""
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))).casefold()
    numbers, months = [], []
    for token in re.findall(r"[0-9]+|[^\W0-9_]+|[:+]", text):
        if token.isascii() and token.isdigit():
            numbers.append(token)
        elif token in _MONTHS:
            months.append(str(_MONTHS[token]))
        elif not _FILLER.fullmatch(token):
            return None
    if len(numbers) == 1 and len(numbers[0]) == 8 and not months:
        year, month, day = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
    elif len(numbers) == 2 and len(months) == 1:
        month = months[0]
        year, day = numbers if len(numbers[0]) == 4 or (order == "ymd" and len(numbers[1]) < 4) else numbers[::-1]
    elif len(numbers) != 3 or months:
        return None
    elif len(numbers[0]) == 4 or order == "ymd":
        year, month, day = numbers
    else:
        day, month, year = numbers if order == "dmy" else (numbers[1], numbers[0], numbers[2])
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # the POSIX rule
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def possible_orders(spelled: list[str], stated: DateOrder | None) -> dict[DateOrder, list[date | None]]:
    """The different readings of a column's distinct dates that make sense of the most of them."""
    if stated:
        return {stated: [read_date(text, stated) for text in spelled]}
    readings = {order: [read_date(text, order) for text in spelled] for order in ORDERS}
    fewest = min(days.count(None) for days in readings.values())
    readings = {order: days for order, days in readings.items() if days.count(None) == fewest}
    # No locale writes 01.31.2024, nor 24-Jan-31 for a day in 2024.
    if "dmy" in readings and all(re.match(r"\d+\. ?\d+\.", text) for text in spelled if text[:1].isdigit()):
        readings.pop("mdy", None)
    if len(readings) > 1 and not any(re.search(r"\d\D+\d+\D+\d", text) for text in spelled):
        readings.pop("ymd", None)
    # Taking the day for a two-digit year scatters one season over decades.
    spans = {order: _span(days) for order, days in readings.items()}
    longest = max(5 * 365, 10 * min(spans.values()))
    distinct: dict[DateOrder, list[date | None]] = {}
    for order, days in readings.items():
        if spans[order] <= longest and days not in distinct.values():
            distinct[order] = days
    return distinct


def runs_on(stamps: pl.Series) -> bool:
    """Whether a log of several readings a day keeps its step across most of its changes of date.

    Daily rows cannot show this: 01/03, 02/03 and 03/03 are as regular as months as they are as days.
    """
    instants = stamps.drop_nulls().unique().sort().to_physical().to_numpy()
    gaps = np.diff(instants)
    overnight = gaps[np.diff(instants // _DAY) > 0]
    if overnight.size in (0, gaps.size):
        return False
    step = float(np.median(gaps))
    return step < _DAY and bool(np.mean(overnight <= min(3 * step, _DAY)) >= 0.5)


def _span(days: list[date | None]) -> int:
    known = [day for day in days if day]
    return (max(known) - min(known)).days if known else 0
