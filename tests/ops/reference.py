"""The operators' steps, one by one in eager PyTorch, for one matrix."""

import torch

from rfold_fast.ops import PAIR_TYPES

INFINITY = float("inf")


def allowed_cells(sequence, size, min_loop=3, pair_types=PAIR_TYPES):
    letters = "ACGUN"
    table = torch.tensor(
        [[a + b in pair_types or b + a in pair_types for b in letters] for a in letters]
    )
    codes = torch.tensor([letters.index(base) for base in sequence.ljust(size, "N")], dtype=int)
    index = torch.arange(size)
    return table[codes][:, codes] & ((index[:, None] - index).abs() > min_loop)


def symmetrized(scores, how):
    return {"product": scores * scores.T, "mean": (scores + scores.T) / 2, "none": scores}[how]


def argmax(scores, sequence, threshold=0.0, mask="before", symmetrize="product", **rule):
    size = len(scores)
    partners = torch.full((size,), -1, dtype=torch.int32)
    if size == 0:
        return partners
    allowed = allowed_cells(sequence, size, **rule)
    scores = symmetrized(scores, symmetrize)
    scores = scores.masked_fill(scores.isnan(), -INFINITY)
    if mask == "before":
        scores = scores.masked_fill(~allowed, -INFINITY)
    index = torch.arange(size)
    chosen = (scores.argmax(1)[:, None] == index) & (scores.argmax(0) == index[:, None])
    chosen &= allowed & (scores > threshold)
    first, second = (chosen & chosen.T).nonzero().T
    partners[first] = second.int()
    return partners


def logits(scores, sequence, masked, symmetrize="product", **rule):
    scores = symmetrized(scores, symmetrize)
    if masked == "keep":
        return scores
    length = len(sequence)
    scores, allowed = scores[:length, :length], allowed_cells(sequence, length, **rule)
    if masked == "zero":
        return scores.masked_fill(~allowed, 0)
    return scores.masked_fill(~(allowed | torch.eye(length, dtype=bool)), -INFINITY)


def softmax(scores, sequence, masked="zero", **options):
    kept = logits(scores, sequence, masked, **options)
    padding = len(scores) - len(kept)
    return torch.nn.functional.pad((kept.softmax(1) + kept.softmax(0)) / 2, (0, padding) * 2)


def cross_entropy(scores, sequence, partners, **options):
    """Each base's loss."""
    kept = logits(scores, sequence, "exclude", **options)
    options.pop("symmetrize", None)
    allowed, length = allowed_cells(sequence, len(sequence), **options), len(sequence)
    targets = [j if 0 <= j < length and allowed[i, j] else i for i, j in enumerate(partners)]
    index = torch.arange(length), torch.tensor(targets[:length], dtype=int)
    losses = -(kept.log_softmax(1)[index] + kept.T.log_softmax(1)[index]) / 2
    return torch.nn.functional.pad(losses, (0, len(scores) - length))
