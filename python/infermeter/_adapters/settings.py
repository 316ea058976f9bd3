"""Turns the text of `arg.NAME` and `init.NAME` keys into Python values."""

import ast
import json
from typing import Any


def parse_value(text: str) -> Any:
    """Reads JSON or a Python literal; anything else is the text itself."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return text


def family(settings: dict[str, str], prefix: str) -> dict[str, Any]:
    return {
        key.removeprefix(prefix): parse_value(text)
        for key, text in settings.items()
        if key.startswith(prefix)
    }
