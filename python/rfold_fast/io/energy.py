"""The Turner free energy that `--energy` reports, from ViennaRNA."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rfold_fast.alphabet import as_rna
from rfold_fast.errors import InputError

_LONGEST = 32_000
"""ViennaRNA numbers the bases of a structure in 16 bits."""


def turner_energy(sequence: str, dot_bracket: str) -> float:
    """In kcal/mol at 37 °C, of the nested pairs: those written `()`."""
    bases = as_rna(sequence)
    nested = re.sub("[^().]", ".", dot_bracket)
    if len(bases) <= _LONGEST:
        return _evaluate(bases, nested)
    # An outermost helix meets the rest only through the base on either side of it.
    total = 0.0
    for start, end in _domains(nested):
        if end - start > _LONGEST:
            raise InputError(f"ViennaRNA gives no energy for a pair over {_LONGEST:,} nt apart")
        before, after = bases[max(start - 1, 0) : start], bases[end : end + 1]
        brackets = "." * len(before) + nested[start:end] + "." * len(after)
        total += round(_evaluate(before + bases[start:end] + after, brackets), 2)
    return total


def _evaluate(bases: str, nested: str) -> float:
    import RNA

    return float(RNA.fold_compound(bases, RNA.md(), RNA.OPTION_EVAL_ONLY).eval_structure(nested))


def _domains(nested: str) -> Iterator[tuple[int, int]]:
    """The stretches that the outermost pairs enclose."""
    depth = start = 0
    for position, symbol in enumerate(nested):
        start = start if depth else position
        depth += (symbol == "(") - (symbol == ")")
        if symbol == ")" and not depth:
            yield start, position + 1
