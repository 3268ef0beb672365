"""One structure a row: tab- or comma-separated tables, and JSON lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rfold_fast.io.parsing import BadRecord, Parsed, build
from rfold_fast.io.sequences import clean_records
from rfold_fast.io.text import numbered, one_line
from rfold_fast.structure import Record

_SYNONYMS = {"id": "name", "seq": "sequence", "dot_bracket": "structure"}
_LIKE_A_FORMULA = re.compile(r"'*(?:[=@]|[-+](?![0-9.]*$))")


def table_cell(text: str) -> str:
    """A user's text as one cell, which a spreadsheet will not run as a formula."""
    if text[:1] in "'=@-+" and _LIKE_A_FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if "\t" in text or '"' in text else text


def split_cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return list(map(str.strip, line.split(separator)))
    cell = rf'{separator}(?:"((?:[^"]|"")*)"(?={separator}|$)|([^{separator}]*))'
    found = re.findall(cell, separator + line)
    return [(inside.replace('""', '"') or bare).strip() for inside, bare in found]


def table_header(line: str, structures: bool = True) -> tuple[str, list[str]] | None:
    """The separator and the columns' names, if `line` heads a table of structures or sequences."""
    if "q" not in line and "Q" not in line:  # As in `sequence`; few other lines have one.
        return None
    for separator in "\t,;":
        titles = [title.strip(' "#').lower() for title in line.split(separator)]
        columns = [_SYNONYMS.get(title, title) for title in titles]
        if "sequence" in columns and ("structure" in columns or not structures):
            return separator, columns
    return None


def read_table(blocks: Iterable[str], structures: bool = True) -> Iterator[Parsed]:
    """Without `structures`, only the sequences are needed, and they may come as records."""
    separator = ""
    columns: list[str] = []
    first = 1
    for block in blocks:
        plain = None if structures else _plain_rows(block, separator, columns)
        yield from plain or ()
        for number, line in () if plain else numbered([block], first, strip=" "):
            header = table_header(line, structures)  # Tables joined with `cat` repeat it.
            # With no structure column to go by, a row named `seq` could pass for a header.
            if header and ("structure" in header[1] or not columns or header[1] == columns):
                separator, columns = header
            elif columns and (separator in line or line[0] != "#"):
                cells = split_cells(line, separator)
                if any(cells):
                    fields = dict(zip(columns, map(_unguarded, cells), strict=False))
                    yield _from_fields(number, fields, structures)
        first += block.count("\n")


def _plain_rows(block: str, separator: str, columns: list[str]) -> Iterator[Record] | None:
    """The names and sequences of a block of full rows, split in bulk; else None."""
    if not columns or '"' in block or "'" in block:
        return None
    # NUL, which no input holds, marks the ends of rows.
    cells = block.replace("\n", f"{separator}\0{separator}").split(separator)[:-1]
    width, count = len(columns) + 1, block.count("\n")
    if cells[width - 1 :: width] != ["\0"] * count:
        return None
    fields = {title: cells[index::width] for index, title in enumerate(columns)}
    return clean_records(map(str.strip, fields.get("name", [""] * count)), fields["sequence"])


def read_json_lines(blocks: Iterable[str], structures: bool = True) -> Iterator[Parsed]:
    import json

    for number, line in numbered(blocks):
        try:
            fields = {_SYNONYMS.get(key, key): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            yield BadRecord(number, "", "expected one JSON object a line")
        else:
            yield _from_fields(number, fields, structures)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _LIKE_A_FORMULA.match(cell) else cell


def _from_fields(number: int, fields: Mapping[str, Any], structures: bool) -> Parsed:
    name, family, source = (fields.get(key) for key in ("name", "family", "source"))
    name = "" if name is None else one_line(str(name))
    sequence, brackets = fields.get("sequence"), fields.get("structure")
    if not structures:
        sequence = sequence if isinstance(sequence, str) else ""
        return build(name, sequence, "." * len(sequence), (number, number))
    if not (isinstance(sequence, str) and isinstance(brackets, str)):
        return BadRecord(number, name, "the sequence or the structure is missing")
    family, source = str(family) if family else None, str(source) if source else None
    return build(name, sequence, brackets, (number, number), family=family, source=source)
