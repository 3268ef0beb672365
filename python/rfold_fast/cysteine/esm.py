"""Descriptors from a frozen ESM-2 protein language model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch
from transformers import AutoTokenizer, EsmModel
from transformers.utils import logging

from rfold_fast.cysteine.chains import AMINO_ACIDS, Chains
from rfold_fast.cysteine.numerics import Array
from rfold_fast.errors import InputError
from rfold_fast.torch_runtime import computing_in, fast_dtype, torch_device, torch_threads

_CONTEXT = 1022
"""The most residues that ESM-2 saw at once in training."""


class Embedder:
    def __init__(self, source: str, device: str) -> None:
        self.source = source
        self._device = torch_device(device)
        self._dtype = fast_dtype(self._device)
        try:
            with _quiet():
                tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
                model = EsmModel.from_pretrained(
                    source, add_pooling_layer=False, use_safetensors=True
                )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load the language model '{source}' ({str(error).splitlines()[0]}); "
                "without a network, download it elsewhere and give its folder with --esm"
            ) from error
        self._tokens = np.array(tokenizer.convert_tokens_to_ids(list(AMINO_ACIDS + "X")))
        self._ends = tokenizer.cls_token_id, tokenizer.eos_token_id
        self._context = min(_CONTEXT, model.config.max_position_embeddings - 4)
        self.fingerprint = math.hypot(*(p.detach().double().norm() for p in model.parameters()))
        """Tells this model from others of the same shape."""
        self._model = model.float().eval().requires_grad_(False).to(self._device)
        for module in self._model.modules():
            if isinstance(module, torch.nn.Linear):
                module.to(self._dtype)  # Autocast would convert the weights for every chain.

    def describe(self, chains: Chains, threads: int | None) -> tuple[Array, Array]:
        """The last layer at each cysteine, and its mean over each chain."""
        by_cysteine, by_chain = [], []
        with torch_threads(threads):
            for start, length in zip(chains.starts, chains.lengths, strict=True):
                residues = chains.residues[start : start + length]
                vectors = np.concatenate(list(self._pieces(self._tokens[residues])))
                by_cysteine.append(vectors[residues == AMINO_ACIDS.index("C")])
                by_chain.append(vectors.mean(axis=0))
        return np.concatenate(by_cysteine), np.stack(by_chain)

    def _pieces(self, tokens: Array) -> Iterator[Array]:
        for start, keep in overlapping_windows(len(tokens), self._context):
            window = np.pad(tokens[start : start + self._context], 1, constant_values=self._ends)
            with torch.inference_mode(), computing_in(self._dtype, self._device):
                states = self._model(torch.from_numpy(window)[None].to(self._device))
            yield states.last_hidden_state[0, 1:-1][keep].float().cpu().numpy()


def overlapping_windows(length: int, context: int) -> Iterator[tuple[int, slice]]:
    """Each window's start, and the part of it that is nearer its own centre than another's."""
    spare = max(length - context, 0)
    starts = np.linspace(0, spare, math.ceil(spare / (0.75 * context)) + 1).astype(int)
    cuts = [0, *((starts[:-1] + starts[1:] + context) // 2), length]
    for start, first, end in zip(starts, cuts[:-1], cuts[1:], strict=True):
        yield start, slice(first - start, end - start)


load_embedder = lru_cache(maxsize=1)(Embedder)


@contextmanager
def _quiet() -> Iterator[None]:
    """Transformers would draw a bar, and warn that the masked-residue head goes unused."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
