"""Python's values as TOML, for the engine to check as it does a file."""

import json
import numbers
import os
from collections.abc import Mapping, Sequence

import numpy as np

_MOST_NESTING = 16


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's, which has one control character more."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _entries(table: Mapping[object, object], prefix: str, depth: int) -> list[str]:
    return [
        f"{_quoted(str(key))} = {toml_value(value, f'{prefix}{key}', depth + 1)}"
        for key, value in table.items()
        if value is not None
    ]


def toml_value(value: object, name: str, depth: int = 0) -> str:
    """On one line. `name` is for messages. A key whose value is None is left out of its table."""
    if depth > _MOST_NESTING:
        raise ValueError(f"{name} is nested more than {_MOST_NESTING} deep.")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
        return str(int(value))
    if isinstance(value, numbers.Real):
        try:
            return repr(float(value))
        except OverflowError:
            return "inf"
    if isinstance(value, str | bytes | os.PathLike):
        return _quoted(os.fsdecode(value))
    if isinstance(value, Mapping):
        return f"{{{', '.join(_entries(value, f'{name}.', depth))}}}"
    if isinstance(value, Sequence):
        return f"[{', '.join(toml_value(item, f'{name}[{at}]', depth + 1) for at, item in enumerate(value))}]"
    raise ValueError(f"{name} is {value!r:.80}, but must be a number, text, a path, True, False, a list or a dict.")


def toml_document(tables: Mapping[object, object]) -> str:
    return "\n".join(_entries(tables, "", 0)) + "\n"
