"""Files that the first release wrote, and the two ways in which the tests compare with them."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


def stored(name):
    return json.loads((FOLDER / name).read_text("utf-8"))


def leaves(value, path=""):
    """Each scalar of a JSON value, under its path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, value


def changed_values(released, today):
    """The released scalars that `today` lacks or has changed. Additions do not count."""
    now = dict(leaves(today))
    return {
        path: (value, now.get(path, "absent"))
        for path, value in leaves(released)
        if now.get(path, "absent")
        != (pytest.approx(value, abs=0, rel=1e-6) if isinstance(value, float) else value)
    }


def fields(value, path=""):
    """The path and JSON type of each field. The items of a list share a path; null has no type."""
    if isinstance(value, dict):
        return {path}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields(item, f"{path}[]") for item in value))
    kinds = {bool: "boolean", int: "number", float: "number", str: "string"}
    return {path} if value is None else {path, f"{path}: {kinds[type(value)]}"}
