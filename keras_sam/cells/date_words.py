"""The parts of a written date. Babel names the months and days, and zoneinfo the zones."""

import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

ENGLISH = "en"
_ENGLISH_FILLERS = {"st", "nd", "rd", "th", "at", "of", "on", "t", "h", "hrs", "uhr"}
_CHINESE_PERIODS = {"night1": 0, "morning1": 0, "afternoon1": 12, "evening1": 12}
_GENERAL_ZONES = {"ET": "US/Eastern", "CT": "US/Central", "MT": "US/Mountain", "PT": "US/Pacific"}
_UNSEEN = re.compile(r"[\u0300-\u036f\u200e\u200f\u061c]")
_ZONE_REPEATED = re.compile(r"^ ?(\([^\d()]+\)|\[[\w/]+\]|[A-Z]{3,4})$")  # "+0100 (CET)"
_COMPACT = re.compile(r"([12]\d{3})(\d\d)(\d\d)(?:[T _-]?(\d\d)(\d\d)(\d\d)?)?(?![\d])")
_CLOCKS = (
    re.compile(
        r"(?<!\d)(\d\d?)(?::| ?[h时時시] ?)(\d\d)"
        r"(?:(?:[:分분] ?| min )(\d\d)(?:[.,]\d+)?)?(?:[分분秒초]| s\b)?"
    ),
    # These could be parts of the date, so they must follow its year.
    re.compile(r"^\D*(?:\d+\D+){2}?(?:\d+\D+)??(?<![\d.])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?!\.?\d)"),
    re.compile(r"^\D*(?:\d+\D+){2,3}(?<=[ T])(\d\d?)()()(?= ?[AaPp]\.?[Mm]\b)"),
    re.compile(r"^\d{4}-\d\d-\d\d[T ](\d\d)(\d\d)?(\d\d)?(?!\d)"),
)
_ZONE = re.compile(
    r"(?:(?i:GMT|UTC|UT) ?)?([-+])(\d\d?):?(\d\d)?(?![-/.]?\d)|\b([A-Z]\w+/[\w/-]+|[A-Za-z]{1,5})\b"
)


class Written(NamedTuple):
    """Unless `in_order`, `month` and `day` are only the first and the second number."""

    year: str
    month: int
    day: int
    in_order: bool
    clock: tuple[int, int, int]
    zone: tzinfo


class _Language(NamedTuple):
    months: dict[str, int]
    halves: dict[str, int]  # the hours that the word for a.m. or p.m. adds
    fillers: set[str]  # weekdays, and words such as "de" and "at"
    counters: set[str]  # words that mark a number as the month, such as 月
    year_first: bool


def written(text: str, locale: str) -> Written | None:
    """None unless every word and number has its place. Nothing is taken from the calendar."""
    text = _UNSEEN.sub("", unicodedata.normalize("NFKD", text)).replace("−", "-")
    text = unicodedata.normalize("NFC", text).strip()
    if compact := _COMPACT.match(text):
        year, month, day, *time = compact.groups()
        text = f"{year}-{month}-{day} {':'.join(filter(None, time))}{text[compact.end() :]}"
    clock, zone = (0, 0, 0), UTC
    if match := next(filter(None, (pattern.search(text) for pattern in _CLOCKS)), None):
        clock = int(match[1]), int(match[2] or 0), int(match[3] or 0)
        after, zone = _without_zone(text[match.end() :])  # type: ignore[assignment]
        text = f"{text[: match.start(1)]} {after}"
    else:
        text = text.removesuffix("UTC").removesuffix("GMT").removesuffix("Z")
    if not (date := _date(text.strip(), locale)):
        return None
    half = date[4]
    if match and half is not None and clock[0] <= 12:
        clock = (clock[0] % 12 + half, *clock[1:])
    return Written(*date[:4], clock, zone)


@lru_cache(maxsize=50_000)
def _date(text: str, locale: str) -> tuple[str, int, int, bool, int | None] | None:
    numbers, runs = re.findall(r"\d+", text), [_letters(run, " ") for run in re.split(r"\d+", text)]
    if re.search(r"[$%+=#@€£]|^-\d", text) or max(map(len, numbers), default=5) > 4:
        return None
    half, named, is_counted, year_first = None, [], False, False
    if any(runs):
        language, parts = _language(locale), [_words(run, locale) for run in runs]
        if None in parts:
            return None
        words = [word for part in parts for word in part or ()]
        half = next((language.halves[word] for word in words if word in language.halves), None)
        # The Spanish "mar" is a month or a Tuesday.
        named = [w for w in words if w in language.months]
        named = [w for w in named if w not in language.fillers] or named[-1:] * (len(numbers) < 3)
        is_counted = not language.counters.isdisjoint(words)
        year_first = language.year_first and (is_counted or locale == "ko")
    if len(numbers) + len(named) == 2 and 4 in map(len, numbers):  # A month stands for its 1st.
        numbers, year_first = [*sorted(numbers, key=len, reverse=True), "1"], True
    if len(numbers) + len(named) != 3 or len(named) > 1:
        return None
    year_first |= len(numbers[0]) == 4 or int(numbers[0]) > 31
    if len(year := numbers.pop(0 if year_first else -1)) not in (2, 4):
        return None
    if named:
        return year, _language(locale).months[named[0]], int(numbers[0]), True, half
    month, day = map(int, numbers[::-1] if is_counted and not year_first else numbers)
    return year, month, day, year_first or is_counted, half


def _letters(text: str, gap: str = "") -> str:
    """Without case, accents, dots or spaces, which exports write as they please."""
    plain = _UNSEEN.sub("", unicodedata.normalize("NFKD", text.casefold()))
    letters = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in plain)
    return gap.join(letters.replace("ı", "i").split())


@lru_cache(maxsize=50_000)
def _words(letters: str, locale: str) -> tuple[str, ...] | None:
    """The letters as a run of the locale's words. Scripts without case may leave out spaces."""
    language = _language(locale)
    for end in range(len(letters), 0, -1):
        word, after = letters[:end].replace(" ", ""), letters[end:]
        is_word = not after[:1].islower() and any(word in kind for kind in language[:4])
        if is_word and (rest := _words(after.lstrip(), locale)) is not None:
            return word, *rest
    return None if letters else ()


@cache
def _language(name: str) -> _Language:
    """Programs mix English into any language, so each has its words too."""
    from babel import Locale

    locale = Locale.parse(name)

    def names(contexts: Any) -> list[tuple[str, Any]]:
        tables = (c[w] for c in contexts.values() for w in ("wide", "abbreviated") if w in c)
        return [(text, key) for table in tables for key, text in table.items()]

    spelt = [(_letters(text), month) for text, month in names(locale.months)]
    counters = {word for word, month in spelt if any(w == word and m != month for w, m in spelt)}
    starts = {(word[:length], month) for word, month in spelt for length in (3, 4)}
    uses = Counter(start for start, _ in starts)
    months = {start: month for start, month in starts if uses[start] == 1}
    months |= {word: month for word, month in spelt if word not in counters}
    periods = names(locale.day_periods)
    hours = {"am": 0, "pm": 12} | (_CHINESE_PERIODS if locale.language == "zh" else {})
    halves = {_letters(text): hours[key] for text, key in periods if key in hours}
    formats = (locale.date_formats, locale.time_formats, locale.datetime_formats)
    patterns = [str(getattr(each, "pattern", each)) for kind in formats for each in kind.values()]
    literals = [x for p in patterns for x in re.findall(r"'[^']+'|[^\sA-Za-z'\d]+", p)]
    eras = [table[1] for table in locale.eras.values()]
    fillers = set(map(_letters, [*literals, *eras, *(text for text, _ in names(locale.days))]))
    base = (
        _language(ENGLISH) if name != ENGLISH else _Language({}, {}, _ENGLISH_FILLERS, set(), False)
    )
    return _Language(
        base.months | months | ({"mrz": 3} if locale.language == "de" else {}),
        base.halves | halves,
        (base.fillers - months.keys()) | fillers,
        counters - {""},
        locale.date_formats["long"].pattern.lstrip("G ").startswith("y"),
    )


@cache
def locales() -> tuple[list[str], list[str]]:
    """The languages that are official somewhere, and then their regional forms."""
    from babel.core import get_global
    from babel.localedata import locale_identifiers

    uses = (use for each in get_global("territory_languages").values() for use in each.items())
    official = {language.partition("_")[0] for language, use in uses if use["official_status"]}
    found = sorted(n for n in locale_identifiers() if n.partition("_")[0] in official - {ENGLISH})
    return [n for n in found if "_" not in n], [n for n in found if "_" in n]


def _without_zone(text: str) -> tuple[str, tzinfo]:
    """`text` follows a time of day. An offset means what it says: GMT+2 is ahead of Greenwich."""
    for match in _ZONE.finditer(text):
        if sign := match[1]:
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            zone = timezone(offset * int(sign + "1")) if offset < timedelta(hours=15) else None
        else:
            zone = _zone(match[4])  # type: ignore[assignment]
        if zone:
            rest = text[match.end() :]
            rest = _ZONE_REPEATED.sub("", rest) if sign else rest
            return f"{text[: match.start()]} {rest}", zone
    return text, UTC


@lru_cache(maxsize=1000)
def _zone(name: str) -> tzinfo | None:
    if name.upper() in ("Z", "UT", "UTC", "GMT"):
        return UTC
    if "/" in name or name in _GENERAL_ZONES:
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(_GENERAL_ZONES.get(name, name))
    return _abbreviations().get(name) if len(name) > 2 and name.isupper() else None


@cache
def _abbreviations() -> dict[str, tzinfo]:
    """Each as most of the places that use it mean it: CST is Chicago's, and IST is India's."""
    uses: dict[Any, Counter[Any]] = defaultdict(Counter)
    for place in available_timezones() - {"Israel", "Eire"}:
        for month in (1, 7):
            moment = datetime(2024, month, 15, tzinfo=ZoneInfo(place))
            uses[moment.tzname()][moment.utcoffset()] += 1
    return {name: timezone(offsets.most_common(1)[0][0]) for name, offsets in uses.items()}
