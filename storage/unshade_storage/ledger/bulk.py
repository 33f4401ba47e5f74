"""Many rows as one JSON parameter, so that one short statement writes them all."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import JSON, Column, Subquery, Text, bindparam, cast, column, func, literal_column, select

from unshade_storage.ledger.columns import AnyText, escape

Columns = tuple[Column[Any], ...]

_json_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def table(dialect: str, columns: Columns) -> Subquery:
    """The rows in the parameter that `parameter` makes, under their columns' names."""
    rows = bindparam("rows", type_=Text)
    if dialect == "sqlite":
        row = func.json_each(rows).table_valued("value").c.value
        paths = {each.name: literal_column(f"'$.{each.name}'", Text) for each in columns}
        return select(*(func.json_extract(row, path).label(name) for name, path in paths.items())).subquery()
    # A JSON value travels as text, since PostgreSQL refuses to parse some that it stores, such as "\u0000".
    sent = (column(each.name, Text if isinstance(each.type, JSON) else each.type) for each in columns)
    given = func.json_to_recordset(cast(rows, JSON)).table_valued(*sent).render_derived(with_types=True)
    return select(*(cast(given.c[each.name], each.type).label(each.name) for each in columns)).subquery()


def parameter(columns: Columns, rows: Iterable[Sequence[Any]]) -> dict[str, str]:
    names, converters = _plan(columns)
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    for name, convert in converters:
        for each in objects:
            if (value := each[name]) is not None:
                each[name] = convert(value)
    return {"rows": msgspec.json.encode(objects).decode()}


@cache
def _plan(columns: Columns) -> tuple[list[str], list[tuple[str, Callable[[Any], str]]]]:
    special = [each for each in columns if isinstance(each.type, JSON | AnyText)]
    names = [str(each.name) for each in columns]
    return names, [(each.name, _json_text if isinstance(each.type, JSON) else escape) for each in special]
