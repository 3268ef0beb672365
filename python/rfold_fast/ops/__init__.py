"""The fused Row-Col operators, for NumPy arrays and torch tensors. See docs/operators.md."""

from rfold_fast.alphabet import BASES, OTHER, encode
from rfold_fast.ops.batches import PADDING, encode_batch
from rfold_fast.ops.calls import PAIR_TYPES
from rfold_fast.ops.row_col import row_col_argmax, row_col_cross_entropy, row_col_softmax

__all__ = [
    "BASES",
    "OTHER",
    "PADDING",
    "PAIR_TYPES",
    "encode",
    "encode_batch",
    "row_col_argmax",
    "row_col_cross_entropy",
    "row_col_softmax",
]
