"""Numerals in any common spelling, and the units and scale words that follow them."""

import re
from dataclasses import dataclass
from functools import lru_cache

MAX_DIGITS = 40
POWER_OF_TEN = r"[ ]?[×x*][ ]?10(?:\^[-−]?\d\d?(?!\d)|⁻?[⁰¹²³⁴-⁹]{1,2})"


@dataclass(frozen=True, slots=True)
class Unit:
    family: str
    size: float


@dataclass(slots=True)
class Amount:
    number: float
    step: float  # the place of the last digit shown
    scale: float = 1.0  # from a word such as "million"
    unit: Unit | None = None
    signed: bool = False  # written with a plus


PERCENT, METRE = Unit("percent", 1), Unit("length", 1)
SCALES = {
    **dict.fromkeys(["thousand", "thousands", "k"], 1e3),
    **dict.fromkeys(["million", "millions", "mn", "m", "mio", "mln", "mil"], 1e6),
    **dict.fromkeys(["billion", "billions", "bn", "b", "bln"], 1e9),
    **dict.fromkeys(["trillion", "trillions", "tn"], 1e12),
    "hundred": 1e2,
    "lakh": 1e5,
    "crore": 1e7,
}
_FAMILIES: dict[str, dict[str, float]] = {
    "mass": {
        "mg milligrams": 1e-9,
        "g gram grams": 1e-6,
        "oz ounce ounces": 28.3495e-6,
        "lb lbs": 453.592e-6,
        "kg kilograms": 1e-3,
        "t tonne tonnes ton tons tco2 tco2e": 1,
        "kt kilotonnes kilotons ktco2": 1e3,
        "mt megatonnes megatons mtco2 mtco2e mmt": 1e6,
        "gt gigatonnes gigatons gtco2 gtco2e": 1e9,
    },
    "time": {
        "μs microseconds": 1e-6,
        "ms msec millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
    },
    "data": {
        "byte bytes": 1,
        "kb kilobytes": 1e3,
        "mb megabytes": 1e6,
        "gb gigabytes": 1e9,
        "tb terabytes": 1e12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
    },
    "energy": {"kwh": 1, "mwh": 1e3, "gwh": 1e6, "twh": 1e9},
    "power": {"kw": 1, "mw": 1e3, "gw": 1e6},
    "length": {"nm": 1e-9, "μm": 1e-6, "mm": 1e-3, "cm": 0.01, "inch inches": 0.0254, "ft foot feet": 0.3048}
    | {"metre metres meter meters": 1, "km kilometres kilometers": 1e3, "mile miles": 1609.344},
    "degree": {"° celsius fahrenheit": 1},
    "percent": {"% percent pct": 1},
    "dollar": {"$ usd dollar dollars": 1},
    "euro": {"€ eur euro euros": 1},
    "pound": {"£ gbp": 1},
    "yen": {"¥ jpy yen": 1},
}
UNITS = {
    name: Unit(family, size)
    for family, sizes in _FAMILIES.items()
    for names, size in sizes.items()
    for name in names.split()
}

CURRENCIES = frozenset(name for name, unit in UNITS.items() if unit.family in ("dollar", "euro", "pound", "yen"))

_SPACERS = re.compile(r"[ '’_\u00a0\u202f\u2009]")
_TIMES_TEN = re.compile(r"[×x*]10\^?")
_EXPONENTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--")
_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?")
_COMMA = re.compile(r"(\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?")
_SURE_COMMA = re.compile(r"(?<![\d,.])\d[\d.]{0,15}+,\d{1,2}(?![\d,]\d|\d|\.\d)")
_SURE_POINT = re.compile(r"\d\.\d{1,2}(?!\d)")


def plain_digits(text: str) -> str:
    """Returns the text with the digits and separators of other scripts as ASCII ones, and of the same length."""
    if text.isascii():
        return text
    return re.sub(r"[^\D0-9]|[٫٬]", lambda found: {"٫": ".", "٬": ","}.get(found[0]) or str(int(found[0])), text)


def uses_decimal_commas(text: str) -> bool:
    """Whether "1,234" in this text is a little over one, going by the numerals that leave no doubt."""
    commas = len(_SURE_COMMA.findall(text)) if "," in text else 0
    return commas > 0 and commas > len(_SURE_POINT.findall(text))


def parse_numeral(text: str, decimal_commas: bool = False) -> Amount | None:
    if len(text) > MAX_DIGITS:
        return None
    whole, _, fraction = text.partition(".")
    if (not decimal_commas or len(fraction) in (1, 2)) and (whole + fraction).isdecimal():
        return Amount(float(text), 10.0 ** -len(fraction))
    digits, _, exponent = _TIMES_TEN.sub("e", _SPACERS.sub("", text)).translate(_EXPONENTS).lower().partition("e")
    for pattern in (_COMMA, _POINT) if decimal_commas else (_POINT, _COMMA):
        if found := pattern.fullmatch(digits):
            whole, fraction = found[1].replace(",", "").replace(".", ""), found[2] or ""
            power = int(exponent or 0)
            return Amount(float(f"{whole or 0}.{fraction or 0}e{power}"), 10.0 ** (power - len(fraction)))
    return None


@lru_cache(maxsize=1000)
def parse_unit(text: str) -> tuple[float, Unit | None]:
    """Returns the scale and the known unit in a declared unit such as "million tonnes" or "ms"."""
    words = re.findall(r"[^\W_]+|[%$€£¥°]", text.casefold())
    scale = next((SCALES[word] for word in words if word in SCALES and words not in (["m"], ["b"])), 1.0)
    return scale, METRE if words == ["m"] else next((UNITS[word] for word in words if word in UNITS), None)


def own_unit(declared: str) -> str | None:
    """Returns the word that names a declared unit which is none of the known ones, such as "kcal"."""
    first = re.match(r"[^\W\d_][^\W_]*", declared.casefold())
    return first[0] if first and first[0] not in SCALES and parse_unit(declared) == (1, None) else None


def is_in_unit(amount: Amount, declared: str | None) -> bool:
    """Whether an amount has a unit, and the declared one measures the same."""
    wanted = parse_unit(declared or "")[1]
    return amount.unit is not None and amount.unit.family == (wanted.family if wanted else own_unit(declared or ""))


def factors(amount: Amount, declared: str | None) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """Returns the factors that may bring a stated number to a fact's unit: by the text's word, and by conversion.

    None if the two units measure different things.
    """
    unit = amount.unit
    if not declared:
        sizes = _FAMILIES.get(unit.family, {}).values() if unit else ()
        conversions = [amount.scale * unit.size / size for size in sizes if unit and size != unit.size]
        return tuple({1.0: None, amount.scale: None}), (0.01,) if unit == PERCENT else tuple(conversions)
    scale, wanted = parse_unit(declared)
    if unit and wanted:
        return ((amount.scale * unit.size / (scale * wanted.size),), ()) if unit.family == wanted.family else None
    if (
        unit
        and unit.family != own_unit(declared)
        and (unit == PERCENT or unit.family not in _FAMILIES or own_unit(declared))
    ):
        return None
    if amount.scale == 1:
        return (1.0,), (1 / scale,) if scale != 1 else ()
    # "46.81 million" of a fact in Mt may leave out either the tonnes or the megatonnes.
    return (amount.scale / scale, amount.scale / (scale * (wanted.size if wanted else 1))), ()
