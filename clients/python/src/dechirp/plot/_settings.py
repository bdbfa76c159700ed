"""A configuration as nested tables. It has been through the service or `dechirp search`, which have checked it."""

import tomllib
from collections.abc import Iterable
from typing import Any


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def read_settings(text: str, overrides: Iterable[str]) -> dict[str, Any]:
    """`overrides` are those of --set: table.key=value or search.NAME.key=value."""
    try:
        settings = tomllib.loads(text.removeprefix("\N{BYTE ORDER MARK}"))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"The configuration is not TOML: {error}. See what `dechirpd --check` says of it.") from None
    # A name may hold dots, so the longest one that fits is meant.
    searches = sorted(settings.get("search", []), key=lambda search: -len(search.get("name", "")))
    for assignment in overrides:
        path, equals, value = assignment.partition("=")
        path, table = path.strip(), settings
        for search in searches:
            if path.startswith(prefix := f"search.{search.get('name')}."):
                path, table = path.removeprefix(prefix), search
                break
        if not equals or (table is settings and path.startswith("search.")):
            raise ValueError(f"Cannot set {assignment!r}. Write table.key=value, or search.NAME.key=value.")
        *tables, key = path.split(".")
        for name in tables:
            table = table.setdefault(name, {})
        table[key] = _parse_value(value)
    return settings
