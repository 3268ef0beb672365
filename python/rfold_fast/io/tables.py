"""One structure a row: tab-separated tables and JSON lines."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from rfold_fast.io.parsing import LineError, Parsed, from_brackets
from rfold_fast.io.text import Line

_SYNONYMS = {"id": "name", "seq": "sequence", "dot_bracket": "structure"}


def table_columns(line: str) -> list[str] | None:
    """The columns' names, if `line` is the header of a table of structures."""
    titles = [title.strip(' "#').lower() for title in line.split("\t")]
    columns = [_SYNONYMS.get(title, title) for title in titles]
    return columns if {"sequence", "structure"} <= set(columns) else None


def read_tsv(lines: Iterator[Line]) -> Iterator[Parsed]:
    columns = None
    for number, line in lines:
        # Tables joined with `cat` repeat the header.
        if header := ("tructure" in line or not columns) and table_columns(line):
            columns = header
        elif line.startswith("#") and "\t" not in line:
            continue
        elif columns is None:
            yield LineError(number, "", "expected the columns 'sequence' and 'structure'")
            return
        else:
            yield _from_fields(number, dict(zip(columns, _cells(line), strict=False)))


def _cells(line: str) -> Iterator[str]:
    for cell in map(str.strip, line.split("\t")):
        is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
        yield cell[1:-1].replace('""', '"') if is_quoted else cell


def read_jsonl(lines: Iterator[Line]) -> Iterator[Parsed]:
    for number, line in lines:
        try:
            fields = {_SYNONYMS.get(key, key): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            yield LineError(number, "", "expected one JSON object a line")
        else:
            yield _from_fields(number, fields)


def _from_fields(number: int, fields: Mapping[str, Any]) -> Parsed:
    name, family, source = (str(fields.get(key) or "") for key in ("name", "family", "source"))
    sequence, brackets = fields.get("sequence"), fields.get("structure")
    if not (isinstance(sequence, str) and isinstance(brackets, str)):
        return LineError(number, name, "the sequence or the structure is missing")
    return from_brackets(
        number, name, sequence, brackets, family=family or None, source=source or None
    )
