"""Dates, times and durations as people write them.

A date becomes the days since 1970 in UTC, and one without a zone counts as UTC. A time of day or a
duration becomes its length in days. What is no such thing becomes infinity. All are first summed in
microseconds, so that each spelling of a moment gives the same bits.
"""

import datetime
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ._types import Floats

DAY = 86_400_000_000
ORDERS = ("day-first", "month-first", "year-first")

_EPOCH = datetime.date(1970, 1, 1).toordinal()
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for letters in (3, 4 if name == "september" else 3, 9)
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *")
_TIME = r"(\d+):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?:\s?([ap])\.?m\.?)?"
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?([-+])(\d\d)(?::?(\d\d))?)?"
_CLOCK = re.compile(rf"(?:t|,? +(?:at )?|(?<=/\d{{4}}):){_TIME}{_ZONE}(?= \d{{4}}$|$)")
_PACKED_CLOCK = re.compile(r"^(\d{8}t\d\d)(\d\d)(\d\d)")  # ISO 8601's basic format
_DURATION = re.compile(rf"(?:(-?\d+) days?(?:,? \+?|$))?(?:{_TIME}{_ZONE})?")
_D, _M, _Y = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_CERTAIN = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>\d\d?)[-/](?P<y>(?:19|20)\d\d)",
        r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일]",
        rf"{_D}[-/. ]*(?:of )?{_M}[-/., ]*{_Y}",
        rf"{_M}[-/. ]*{_D}[-/, ]+{_Y}",
        rf"{_M}[-/., ]+(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}})[-/ ]{_M}(?:[-/ ]{_D})?",
    )
]
_BY_ORDER = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)")


def _midnight(year: str, month: str, day: str) -> float:
    number = int(year)
    if len(year) <= 2:
        number += 1900 if number >= _FIRST_SHORT_YEAR else 2000
    try:
        date = datetime.date(number, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    return float((date.toordinal() - _EPOCH) * DAY)


def _day(text: str, asked: str | None) -> tuple[float, float, float]:
    """Its start under each of `ORDERS`. An order that nobody writes so counts only if asked for."""
    text = _WEEKDAY.sub("", text)
    if found := _BY_ORDER.fullmatch(text):
        a, mark, b, c = found.groups()
        dotted, short = mark[0] == ".", len(c) == 2
        if dotted and short and len(a + b) < 4 and asked is None:  # a version, such as 1.2.10
            return math.nan, math.nan, math.nan
        return (
            _midnight(c, b, a),
            _midnight(c, a, b) if not dotted or asked == ORDERS[1] else math.nan,
            _midnight(a, b, c) if short and (mark == "-" or asked == ORDERS[2]) else math.nan,
        )
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _CERTAIN)), None)
    start = (
        _midnight(found["y"], found["m"], found.groupdict().get("d") or "1") if found else math.nan
    )
    return start, start, start


def _since_midnight(parts: Sequence[str | None]) -> float:
    hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = parts
    hours = float(hour or 0)
    if half:
        hours = hours % 12 + 12 * (half == "p") if hours <= 12 else math.nan
    minutes = 60 * hours + int(minute or 0)
    if sign:
        minutes -= int(sign + "1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    return (60 * minutes + int(second or 0)) * 1e6 + int((fraction or "")[:6].ljust(6, "0"))


def _in_days(microseconds: Floats) -> Floats:
    return np.where(np.isnan(microseconds), np.inf, microseconds / DAY)


def read_times(texts: Sequence[str]) -> Floats:
    """Times of day, and durations such as "2 days 01:30:00"."""

    def read(text: str) -> float:
        if not text or not (found := _DURATION.fullmatch(text.lower())):
            return math.nan
        return float(found[1] or 0) * DAY + _since_midnight(found.groups()[1:])

    return _in_days(np.array([read(text) for text in texts], float))


@dataclass(frozen=True)
class Dates:
    days: Floats
    order: str | None = None  # that which they were read in, if it made a difference
    doubtful: str | None = None  # a text that another order would read as another date


def read_dates(texts: Sequence[str], asked: str | None, usual: str | None = None) -> Dates:
    """In the order asked for; or else that which fits the most. `usual` settles a tie."""
    day = functools.cache(functools.partial(_day, asked=asked))
    starts, times = [], []
    for written in texts:
        text = _PACKED_CLOCK.sub(r"\1:\2:\3", written.lower())
        clock = _CLOCK.search(text)
        starts.append(day(text[: clock.start()] + text[clock.end() :] if clock else text))
        fits = clock is None or float(clock[1]) <= 24
        times.append(math.nan if not fits else _since_midnight(clock.groups()) if clock else 0)
    by_order = np.array(starts, float).reshape(-1, len(ORDERS)).T + times
    counts = np.isfinite(by_order).sum(axis=1)
    best = (
        [asked] if asked else [o for o, n in zip(ORDERS, counts, strict=True) if n == max(counts)]
    )
    best = [usual] if usual and usual in best else best
    values = by_order[ORDERS.index(best[0])]
    differs = (by_order != values) & np.isfinite(values)
    disputed = differs[[ORDERS.index(order) for order in best]].any(axis=0)
    if disputed.any():
        return Dates(_in_days(values), doubtful=texts[int(disputed.argmax())])
    return Dates(_in_days(values), best[0] if differs.any() and len(best) == 1 else None)
