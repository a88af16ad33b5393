"""Converts between units, with pint, and knows how people abbreviate them."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

# By lower-case spelling: people do not keep the case, and ML means millilitres, not megalitres.
_SPELLINGS = {
    "mm": "mm millimeter millimetern", "cm": "cm zentimeter zentimetern", "m": "m meter metern", "km": "km kilometer",
    "inch": "inch inches zoll \" '' \N{DOUBLE PRIME} \N{RIGHT DOUBLE QUOTATION MARK}",
    "foot": "ft foot feet fuß ' \N{PRIME}",
    "mg": "mg milligramm", "g": "g gr gramm", "kg": "kg kgs kilo kilos kilogramm", "tonne": "t tonne tonnen",
    "lb": "lb lbs pound pounds", "oz": "oz ounce ounces", "microgram": "mcg µg",
    "ml": "ml milliliter", "cl": "cl", "l": "l ltr liter litern litre litres", "floz": "floz", "m**2": "qm m² m2 sqm",
    "ft**2": "sqft", "m**3": "m³ m3 cbm", "cm**3": "ccm cm³ cm3", "cm**2": "cm² cm2",
    "second": "s sec sek sekunden", "minute": "min mins minuten", "hour": "h hr hrs hours std stunde stunden",
    "day": "days tag tage tagen", "week": "wk wks weeks woche wochen",
    "month": "mo mos month months monat monate monaten",
    "year": "y yr yrs year years jahr jahre jahren", "km/hour": "km/h kmh kph", "mph": "mph",
    "W": "w watt", "kW": "kw", "Wh": "wh", "kWh": "kwh", "V": "v volt", "mA*h": "mah", "A*h": "ah",
    "Hz": "hz", "kHz": "khz", "MHz": "mhz", "GHz": "ghz", "kB": "kb", "MB": "mb", "GB": "gb", "TB": "tb",
    "degC": "°c celsius", "degF": "°f fahrenheit", "percent": "% percent prozent",
    "EUR": "€ eur euro euros", "USD": "$ usd dollar dollars", "GBP": "£ gbp", "CHF": "chf franken",
}  # fmt: skip
_COMMON = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_CURRENCIES = frozenset({"EUR", "USD", "GBP", "CHF"})
_SAFE_FOR_PINT = re.compile(r"[^\W\d]{1,24}(?:(?:\*\*|\^)[23]|[²³])?(?:[/*][^\W\d]{1,24}(?:(?:\*\*|\^)[23]|[²³])?)?")

Convert = Callable[[float], float]


def proper_name(spelling: str) -> str:
    return _COMMON.get(re.sub(r"[\s.]", "", spelling).lower(), spelling)


def is_common_unit(spelling: str) -> bool:
    """pint takes many ordinary words for units. Only these are sure to be meant as one."""
    return re.sub(r"[\s.]", "", spelling).lower() in _COMMON


@lru_cache(maxsize=4096)
def converter(spelling: str, target: str) -> Convert | None:
    """None if it is no unit of the target's kind. Currencies, and words such as `pieces`, only equal themselves."""
    have, want = proper_name(spelling), proper_name(target)
    if have == want or have.lower() == want.lower() == spelling.lower():
        return unchanged
    if not (_SAFE_FOR_PINT.fullmatch(have) and _SAFE_FOR_PINT.fullmatch(want)) or _CURRENCIES & {have, want}:
        return None
    for name in dict.fromkeys((have.lower(), have) if have == spelling else (have,)):
        try:
            zero, one = (float(_registry().Quantity(amount, name).to(want).magnitude) for amount in (0.0, 1.0))
        except Exception:  # pint has no one error for text that is not a unit
            continue
        return unchanged if (zero, one) == (0, 1) else partial(_linear, zero, one - zero)
    return None


def _linear(offset: float, factor: float, amount: float) -> float:
    return round(offset + amount * factor, 10) if offset else amount * factor


def unchanged(amount: float) -> float:
    return amount


@cache
def _registry() -> Any:
    import pint  # takes a second, which only schemas with units should pay

    return pint.UnitRegistry()
