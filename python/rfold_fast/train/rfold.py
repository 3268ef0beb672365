"""Training RFold's U-Net, resumably and within a budget."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rfold_fast.errors import InputError, RfoldError
from rfold_fast.evaluation import score
from rfold_fast.io import output
from rfold_fast.models.rfold.dataset import StructureDataset
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.graphs import Replayer
from rfold_fast.models.rfold.network import RFold
from rfold_fast.models.rfold.predictor import Predictor
from rfold_fast.models.rfold.storage import Trained, read_torch_file
from rfold_fast.structure import Structure
from rfold_fast.torch_runtime import computing_in, free_memory
from rfold_fast.train.rfold_data import LEAST_BATCH_CELLS, gpu_batch_cells, shuffled
from rfold_fast.train.rfold_recipes import RECIPES

CHECKPOINT_VERSION = 2
_CHECKPOINT_SECONDS = 60
_REPORT_SECONDS = 20
# Of a time budget. On a GPU, validating can take as long as an epoch.
_VALIDATION_SHARE = 0.05
# A network is too sure of itself on families that it has not seen.
_WEAKER_CORRECTIONS = (0.7, 0.5, 0.35)


@dataclass(frozen=True)
class Plan:
    """Training ends when either `epochs` or `minutes` is spent; an unset one is infinite."""

    recipe: str
    decoder: str
    learning_rate: float
    epochs: float = math.inf
    minutes: float = math.inf
    seed: int = 0
    shuffled: float = 0.0
    """The share of examples that are replaced by model-labelled shuffles."""


@dataclass
class Position:
    epoch: int = 0
    batch: int = 0
    steps: int = 0
    seconds: float = 0.0
    best_f1: float = -1.0
    batch_cells: int = LEAST_BATCH_CELLS
    """Chosen once, so that `batch` means the same wherever the run resumes."""


def checkpoint_path(destination: Path) -> Path:
    return destination.with_name(f"{destination.name}.checkpoint")


def read_checkpoint(path: Path) -> dict[str, Any]:
    state = read_torch_file(path, "a training checkpoint")
    if not isinstance(state, dict) or "identity" not in state:
        raise InputError(f"{path} is not a training checkpoint")
    if state["format_version"] > CHECKPOINT_VERSION:
        raise InputError(f"{path} has a newer format; upgrade rfold_fast to resume it")
    return state


class Trainer:
    """Keeps the best network so far in `destination`, and its own state beside that file.

    The best has the highest F1, averaged over the `validation` sets. Without any, it is the last.
    """

    def __init__(
        self,
        network: RFold,
        plan: Plan,
        training: Sequence[Structure],
        validation: Sequence[Sequence[Structure]],
        destination: Path,
        command: str = "",
        report: Callable[[str], object] = print,
    ) -> None:
        self.network, self.plan, self.validation = network, plan, validation
        self.destination, self.command, self.report = destination, command, report
        self.dataset = StructureDataset(training)
        self.decoder = DECODERS[plan.decoder]
        self.recipe = RECIPES[plan.recipe](network, plan.learning_rate)
        self.position = Position()
        self._lengths = np.array([len(known) for known in training])
        if network.device.type == "cuda":
            memory = free_memory(network.device)
            self.position.batch_cells = gpu_batch_cells(self._lengths, network.width, memory)
        self._replay = Replayer(network.device)
        for weight in network.parameters():
            weight.grad = torch.zeros_like(weight)
        self._identity: dict[str, Any] = asdict(plan) | {
            "width": network.width,
            "inputs": network.input_kind,
            "data": _checksum(training, *validation),
        }

    def run(self) -> None:
        at = self.position
        self._started, self._reported = time.monotonic() - at.seconds, at.seconds
        self._save()
        validation_due, finished = 0.0, False
        while not finished:
            self._train_epoch()
            at.epoch, at.batch = at.epoch + 1, 0
            finished = self._spent(at.epoch) >= 1
            if finished or self.plan.minutes == math.inf or at.seconds >= validation_due:
                started = at.seconds
                self.validate()
                self._spent(at.epoch)
                validation_due = started + (at.seconds - started) / _VALIDATION_SHARE
                if not finished:
                    self._save()
        if self.validation and self.network.input_kind == "ensemble":
            for strength in _WEAKER_CORRECTIONS:
                self.validate(strength)
        checkpoint_path(self.destination).unlink()

    def resume(self) -> None:
        path = checkpoint_path(self.destination)
        state = read_checkpoint(path)
        saved_identity = {"shuffled": 0.0} | state["identity"]  # Version 1 had no such option.
        changed = [key for key, value in saved_identity.items() if self._identity[key] != value]
        if changed:
            raise InputError(
                f"{path} is from a run with different {', '.join(changed).replace('_', ' ')}; "
                "repeat that run's command, or delete the file to start again"
            )
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.recipe.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.position = Position(**state["position"])
        self.report(f"resuming after step {self.position.steps}")

    def validate(self, strength: float = 1) -> None:
        """Choose the threshold, and write the network if it is the best so far."""
        network = self.network if strength == 1 else self.network.weakened(strength)
        trained = Trained(network, self.plan.decoder, self.decoder.threshold)
        if self.validation:
            predictor = Predictor(trained, self.recipe.dtype)
            by_set = np.array([self._f1_by_threshold(predictor, x) for x in self.validation])
            del predictor
            torch.cuda.empty_cache()  # Its graphs' memory would serve nothing else.
            best = by_set.mean(0).argmax()
            trained.threshold, f1 = self.decoder.thresholds[best], float(by_set[:, best].mean())
            improved = f1 > self.position.best_f1
            figures = ", ".join(f"{value:.3f}" for value in by_set[:, best])
            self.report(
                f"validation F1 {figures} at threshold {trained.threshold}"
                + (f" and strength {strength}" if strength != 1 else "")
                + (" (the best so far)" if improved else "")
            )
            if not improved:
                return
            self.position.best_f1 = f1
        with output(self.destination, "wb") as file:
            file.write(trained.to_weights(self.command).to_bytes())

    def _f1_by_threshold(self, predictor: Predictor, known: Sequence[Structure]) -> list[float]:
        thresholds = self.decoder.thresholds
        totals = np.zeros(len(thresholds))
        for index, found in predictor.pairs_by_threshold([x.sequence for x in known], thresholds):
            totals += [score(pairs, known[index]).f1 for pairs in found]
        return list(totals / len(known))

    def _spent(self, epochs: float) -> float:
        self.position.seconds = time.monotonic() - self._started
        return max(epochs / self.plan.epochs, self.position.seconds / 60 / self.plan.minutes)

    def _train_epoch(self) -> None:
        at = self.position
        # Seeding by position lets a resumed run draw what an unbroken one would have.
        random = np.random.default_rng([self.plan.seed, at.epoch])
        batches = self.recipe.batches(self._lengths, at.epoch, random, at.batch_cells)
        prepared = (self._prepare(batches[n], n) for n in range(at.batch, len(batches)))
        tensors, losses = next(prepared, None), []
        while tensors and (spent := self._spent(at.epoch + at.batch / len(batches))) < 1:
            loss = self._step(tensors, spent)
            tensors = next(prepared, None)  # A GPU is still busy with the step.
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise RfoldError(f"training diverged at step {at.steps}; lower --learning-rate")
            at.batch, at.steps = at.batch + 1, at.steps + 1
            if at.seconds - self._saved > _CHECKPOINT_SECONDS:
                self._save()
            if at.seconds - self._reported > _REPORT_SECONDS or not tensors:
                self.report(
                    f"{spent:4.0%}  {at.seconds / 60:.1f} min  epoch {at.epoch + 1}  "
                    f"step {at.steps}  loss {fmean(losses):.4g}"
                )
                self._reported, losses = at.seconds, []

    def _prepare(self, batch: list[int], number: int) -> list[Tensor]:
        """The CPU's share of a step: the partners, and the network's arguments."""
        random = np.random.default_rng([self.plan.seed, self.position.epoch, number + 1])
        examples = [self.dataset[index] for index in batch]
        real = len(batch) - random.binomial(len(batch), self.plan.shuffled)
        if real < len(batch):
            examples[real:] = shuffled(examples[real:], random, torch.get_num_threads())
        bases, partners = self.dataset.collate(examples)
        self.recipe.augment(bases[:real].numpy(), partners[:real].numpy(), random)
        return [partners, *self.network.arguments(bases)]

    def _step(self, tensors: list[Tensor], spent: float) -> Tensor:
        loss: Tensor = self._replay(self._find_gradients, tensors)
        self.recipe.update(self.position.steps, spent)
        return loss

    def _find_gradients(self, partners: Tensor, bases: Tensor, *prior: Tensor) -> Tensor:
        with computing_in(self.recipe.dtype, bases.device):
            scores = self.network(bases, *prior)
        loss, weights = self.decoder.loss(scores, bases, partners), [*self.network.parameters()]
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            assert weight.grad is not None
            weight.grad.copy_(gradient)
        return loss.detach()

    def _save(self) -> None:
        self._saved = self.position.seconds
        state = {
            "format_version": CHECKPOINT_VERSION,
            "identity": self._identity,
            "position": asdict(self.position),
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.recipe.optimisers],
        }
        with output(checkpoint_path(self.destination), "wb") as file:
            torch.save(state, file)


def _checksum(*sets: Sequence[Structure]) -> int:
    total = 0
    for known in chain(*sets):
        total = zlib.crc32(known.sequence.encode() + known.partners.tobytes(), total)
    return total
