"""Expands an experiment's `[grid]` into arms."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import PurePath
from typing import Any

MAX_ARMS = 200
_LONGEST_NAME, _LONGEST_VALUE = 80, 24
_Key = tuple[str, ...]


def expanded(content: dict[str, Any]) -> dict[str, Any]:
    """Replaces each arm that is no control by one for each combination, which inherits its rules in the policy."""
    axes = dict(_axes(content["grid"], ()))
    arms, policy = content.get("arms") or {"": {}}, content.get("policy", {})
    rules = policy.get("arms", {}) if isinstance(policy, dict) else None
    tables = [arms, rules]
    if not all(isinstance(table, dict) and all(isinstance(each, dict) for each in table.values()) for table in tables):
        return content  # Its model says what is wrong.
    if (count := math.prod(map(len, axes.values())) * len(arms)) > MAX_ARMS:
        raise ValueError(f"grid: it makes {count:,} arms, and the limit is {MAX_ARMS}. List fewer values.")
    new_arms, new_rules = {}, dict(rules or {})
    for base, arm in arms.items():
        if new_rules.get(base, {}).get("control"):
            new_arms[base] = arm
            continue
        inherited = new_rules.pop(base, None)
        for number, places in enumerate(product(*(range(len(values)) for values in axes.values())), start=1):
            chosen = dict(zip(axes, places, strict=True))
            labels = [_label(key, axes[key], place) for key, place in chosen.items() if len(axes[key]) > 1]
            name = "+".join(filter(None, [base, *labels])) or "default"
            name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 5]}+{number}"
            new_arms[name] = arm
            for key, place in chosen.items():
                new_arms[name] = _with(new_arms[name], key, axes[key][place])
            new_rules |= {name: inherited | new_rules.get(name, {})} if inherited else {}
    return content | {"arms": new_arms} | ({"policy": policy | {"arms": new_rules}} if new_rules else {})


def _axes(table: Any, above: _Key) -> Iterator[tuple[_Key, list[Any]]]:
    if not (isinstance(table, dict) and table):
        raise ValueError(f"{'.'.join(('grid', *above))}: list the values to try, as in: trigger = [0.5, 0.85]")
    for key, values in table.items():
        if not (isinstance(values, list) and values):
            yield from _axes(values, (*above, key))
        elif any(values.count(value) > 1 for value in values[:MAX_ARMS]):
            raise ValueError(f"{'.'.join(('grid', *above, key))}: a value is listed twice. Remove one.")
        else:
            yield (*above, key), values


def _with(table: dict[str, Any], key: _Key, value: Any) -> dict[str, Any]:
    """Returns a table with a nested key set. A value that is a table, as of `options`, adds to the arm's own."""
    old = table.get(key[0])
    if key[1:]:
        value = _with({}, key[1:], value) if not isinstance(old, dict) else _with(old, key[1:], value)
    return table | {key[0]: old | value if isinstance(old, dict) and isinstance(value, dict) else value}


def _label(key: _Key, values: list[Any], place: int) -> str:
    """Names a value. Where the values can't be told apart in few words, it numbers them."""
    labels = [re.sub(r"[^\w.+%-]+", "-", _spelt(key[-1], value)).strip("-.") for value in values]
    is_clear = len(set(labels)) == len(labels) and all(0 < len(label) <= _LONGEST_VALUE for label in labels)
    return labels[place] if is_clear else f"{key[-1]}-{place + 1}"


def _spelt(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return key if value else f"no-{key}"
    if isinstance(value, dict):
        return "+".join(_spelt(*item) for item in value.items())
    return PurePath(value).name if isinstance(value, str) else f"{key}-{value}"
