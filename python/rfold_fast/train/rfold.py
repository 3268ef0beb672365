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

from rfold_fast.errors import InputError, RfoldError
from rfold_fast.evaluation import score
from rfold_fast.io import output
from rfold_fast.models.rfold.dataset import StructureDataset
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.network import RFold
from rfold_fast.models.rfold.predictor import Predictor
from rfold_fast.models.rfold.runtime import computing_in
from rfold_fast.models.rfold.storage import Trained, read_torch_file
from rfold_fast.structure import Structure
from rfold_fast.train.rfold_recipes import RECIPES

CHECKPOINT_VERSION = 1
_CHECKPOINT_SECONDS = 60
_REPORT_SECONDS = 20


@dataclass(frozen=True)
class Plan:
    """Training ends when either `epochs` or `minutes` is spent; an unset one is infinite."""

    recipe: str
    decoder: str
    learning_rate: float
    epochs: float = math.inf
    minutes: float = math.inf
    seed: int = 0


@dataclass
class Position:
    epoch: int = 0
    batch: int = 0
    steps: int = 0
    seconds: float = 0.0
    best_f1: float = -1.0


def checkpoint_path(destination: Path) -> Path:
    return destination.with_name(f"{destination.name}.checkpoint")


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
        self._identity: dict[str, Any] = asdict(plan) | {
            "width": network.width,
            "inputs": network.input_kind,
            "data": _checksum(training, *validation),
        }

    def run(self) -> None:
        at = self.position
        self._started = time.monotonic() - at.seconds
        self._save()
        while True:
            self._train_epoch()
            self.validate()
            at.epoch, at.batch = at.epoch + 1, 0
            if self._spent(at.epoch) >= 1:
                break
            self._save()
        checkpoint_path(self.destination).unlink()

    def resume(self) -> None:
        path = checkpoint_path(self.destination)
        state = read_torch_file(path, "a training checkpoint")
        if not isinstance(state, dict) or "identity" not in state:
            raise InputError(f"{path} is not a training checkpoint")
        if state["format_version"] > CHECKPOINT_VERSION:
            raise InputError(f"{path} has a newer format; upgrade rfold_fast to resume it")
        changed = [key for key, value in state["identity"].items() if self._identity[key] != value]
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

    def validate(self) -> None:
        """Choose the threshold, and write the network if it is the best so far."""
        trained = Trained(self.network, self.plan.decoder, self.decoder.threshold)
        if self.validation:
            predictor = Predictor(trained, self.recipe.dtype)
            by_set = np.array(
                [self._f1_by_threshold(predictor, known) for known in self.validation]
            )
            best = by_set.mean(0).argmax()
            trained.threshold, f1 = self.decoder.thresholds[best], float(by_set[:, best].mean())
            improved = f1 > self.position.best_f1
            figures = ", ".join(f"{value:.3f}" for value in by_set[:, best])
            self.report(
                f"validation F1 {figures} at threshold {trained.threshold}"
                + (" (the best so far)" if improved else "")
            )
            if not improved:
                return
            self.position.best_f1 = f1
        with output(self.destination, "wb") as file:
            file.write(trained.to_weights(self.command).to_bytes())

    def _f1_by_threshold(self, predictor: Predictor, known: Sequence[Structure]) -> list[float]:
        totals = np.zeros(len(self.decoder.thresholds))
        for indices, bases, scores in predictor.scored([one.sequence for one in known]):
            for column, threshold in enumerate(self.decoder.thresholds):
                found = zip(indices, self.decoder.pairs(scores, bases, threshold), strict=True)
                totals[column] += sum(score(pairs, known[index]).f1 for index, pairs in found)
        return list(totals / len(known))

    def _spent(self, epochs: float) -> float:
        self.position.seconds = time.monotonic() - self._started
        return max(epochs / self.plan.epochs, self.position.seconds / 60 / self.plan.minutes)

    def _train_epoch(self) -> None:
        at = self.position
        lengths = np.array([len(example.bases) for example in self.dataset.examples])
        # Seeding by position lets a resumed run draw what an unbroken one would have.
        random = np.random.default_rng([self.plan.seed, at.epoch])
        batches = self.recipe.batches(lengths, at.epoch, random)
        reported = saved = at.seconds
        losses = []
        while at.batch < len(batches):
            spent = self._spent(at.epoch + at.batch / len(batches))
            if spent >= 1:
                return
            losses.append(self._step(batches[at.batch], spent))
            at.batch, at.steps = at.batch + 1, at.steps + 1
            if at.seconds - saved > _CHECKPOINT_SECONDS:
                self._save()
                saved = at.seconds
            if at.seconds - reported > _REPORT_SECONDS or at.batch == len(batches):
                self.report(
                    f"{spent:4.0%}  {at.seconds / 60:.1f} min  epoch {at.epoch + 1}  "
                    f"step {at.steps}  loss {fmean(losses):.4g}"
                )
                reported, losses = at.seconds, []

    def _step(self, batch: list[int], spent: float) -> float:
        at, device = self.position, self.network.device
        random = np.random.default_rng([self.plan.seed, at.epoch, at.batch + 1])
        examples = [self.recipe.augment(self.dataset[index], random) for index in batch]
        bases, partners = (tensor.to(device) for tensor in self.dataset.collate(examples))
        with computing_in(self.recipe.dtype, device):
            scores = self.network(bases)
        loss = self.decoder.loss(scores, bases, partners)
        self.network.zero_grad()
        loss.backward()
        if not math.isfinite(value := loss.item()):
            raise RfoldError(f"training diverged at step {at.steps}; lower --learning-rate")
        self.recipe.update(at.steps, spent)
        return value

    def _save(self) -> None:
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
