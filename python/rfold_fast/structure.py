"""What goes into a fold, and what comes out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rfold_fast import _pairs
from rfold_fast.brackets import Pair, format_dot_bracket, pairs_of, parse_dot_bracket, partners_of
from rfold_fast.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_REACTIVITY = -1.0
"""This or less, such as -999, means no data. A subtracted background leaves smaller negatives."""


class Record(NamedTuple):
    """A named sequence, with whatever is known of its structure."""

    name: str
    sequence: str
    constraint: str | None = None
    """One of `. x | < > ( )` per base, in RNAfold's notation."""
    shape: ArrayLike | None = None
    """One normalised SHAPE reactivity per base; NaN where there is none."""
    dms: ArrayLike | None = None
    """The same for DMS, of which only A and C count."""


class Structure:
    """A sequence and its base pairs. Positions are 0-based.

    `Structure(sequence, pairs)` takes a dot-bracket string or (i, j) pairs. The attributes that
    default to None are filled by the models and options that compute them.
    """

    name: str
    sequence: str
    family: str | None = None
    """The family that a reference file gives."""
    source: str | None = None
    """Where a reference structure came from; `rfam` marks a consensus, which misses real pairs."""
    log_z: float | None = None
    """The natural log of the sum of all structures' weights. It is not a free energy."""
    confidence: float | None = None
    """The mean over bases of the probability of the predicted state (that partner, or none)."""
    probabilities: NDArray[np.float32] | csr_array | None = None
    """Symmetric L×L pair probabilities; sparse when a span is set."""
    accessibility: NDArray[np.float32] | None = None
    """At t, the probability that the stretch starting at t is wholly unpaired; NaN past the end."""
    samples: list[str] | None = None
    """Dot-brackets drawn from the ensemble."""

    # At least one is set; the other is derived on first use.
    _dot_bracket: str | None = None
    _partners: NDArray[np.int32] | None = None
    # Bytes are quicker to make than an array, which most callers never ask for.
    _unpaired: NDArray[np.float32] | bytes | None = None

    def __init__(
        self, sequence: str, pairs: str | Iterable[Pair] = (), name: str = "", **details: Any
    ) -> None:
        if not isinstance(pairs, str):
            partners = partners_of(pairs, len(sequence))
        elif len(pairs) == len(sequence):
            partners = parse_dot_bracket(pairs)
            if not pairs.strip("()."):
                self._dot_bracket = pairs
        else:
            raise InputError(f"the structure has {len(pairs)} symbols for {len(sequence)} bases")
        self.name, self.sequence, self._partners = name, sequence, partners
        for key, value in details.items():
            if not hasattr(self, key):
                raise TypeError(f"Structure has no attribute {key!r}")
            setattr(self, key, value)

    @classmethod
    def from_partners(
        cls, sequence: str, partners: ArrayLike, name: str = "", **details: Any
    ) -> Structure:
        """From each base's partner or -1, as `row_col_argmax` returns them."""
        table = np.asarray(partners)
        if len(table) != len(sequence):
            raise InputError(f"there are {len(table)} partners for {len(sequence)} bases")
        if table.dtype == np.int32 and table.ndim == 1 and _pairs.disagreement(table) is None:
            structure = cls("", "", name, **details)
            structure.sequence, structure._dot_bracket = sequence, None
            structure._partners = table.copy()
            return structure
        pairs = ((i, j) for i, j in enumerate(table.tolist()) if j >= 0)
        return cls(sequence, pairs, name, **details)

    @property
    def partners(self) -> NDArray[np.int32]:
        """Each base's partner, or -1."""
        if self._partners is None:
            self._partners = parse_dot_bracket(self.dot_bracket)
        self._partners.setflags(write=False)
        return self._partners

    @property
    def pairs(self) -> list[Pair]:
        """Every (i, j) with i < j, sorted."""
        return pairs_of(self.partners)

    @property
    def dot_bracket(self) -> str:
        """`()` for the largest nested set of pairs, further bracket kinds for those that cross."""
        if self._dot_bracket is None:
            self._dot_bracket = format_dot_bracket(self.partners)
        return self._dot_bracket

    @property
    def unpaired(self) -> NDArray[np.float32] | None:
        """Each base's probability of being unpaired."""
        if isinstance(self._unpaired, bytes):
            self._unpaired = np.frombuffer(self._unpaired, dtype=np.float32).copy()
        return self._unpaired

    @unpaired.setter
    def unpaired(self, probabilities: NDArray[np.float32] | None) -> None:
        self._unpaired = probabilities

    def nested(self) -> Structure:
        """A copy with only the largest set of pairs that do not cross."""
        copy = Structure.__new__(Structure)
        vars(copy).update(vars(self), _dot_bracket=None, _partners=_pairs.nested(self.partners))
        return copy

    def __len__(self) -> int:
        return len(self.sequence)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        return (self.name, self.sequence, self.pairs) == (other.name, other.sequence, other.pairs)

    def __hash__(self) -> int:
        return hash((self.name, self.sequence, self.partners.tobytes()))

    def __repr__(self) -> str:
        return f"Structure({self.sequence!r}, {self.dot_bracket!r}, name={self.name!r})"

    def _repr_svg_(self) -> str | None:
        from rfold_fast.drawing import notebook_svg

        return notebook_svg(self)


def as_record(item: object) -> Record:
    if isinstance(item, Record):
        return item
    if isinstance(item, str):
        return Record("", item)
    if isinstance(item, Structure):
        return Record(item.name, item.sequence)
    if isinstance(item, tuple | list) and len(item) > 1 and isinstance(item[1], str):
        return Record(*item)
    raise TypeError(f"expected a str, (name, sequence) or a Record, not {type(item).__name__}")
