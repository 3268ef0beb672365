"""What `rfold-fast train rfold` does: check the request, read the data, train, and test."""

from __future__ import annotations

import math
import re
import sys
import time
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import torch

from rfold_fast.errors import InputError
from rfold_fast.evaluation import evaluate
from rfold_fast.io import output_path, read_structures
from rfold_fast.io.structures import structure_files
from rfold_fast.models import MODEL_NAMES
from rfold_fast.models.rfold import RFold, load_predictor, load_trained
from rfold_fast.models.rfold.decoders import DECODERS
from rfold_fast.models.rfold.network import FULL_WIDTH, MAX_LENGTH
from rfold_fast.structure import Structure
from rfold_fast.torch_runtime import plain_cuda_errors, torch_device, torch_threads
from rfold_fast.train.rfold import Plan, Trainer, checkpoint_path, read_checkpoint
from rfold_fast.train.rfold_data import without_relatives
from rfold_fast.train.rfold_recipes import RECIPES
from rfold_fast.weights import shipped_path

_FINE_TUNING_SHARE = 0.25
_VALIDATE_ONE_IN = 20
_ENOUGH_TO_SPLIT = 200


@dataclass(frozen=True)
class Job:
    """The command's arguments, which its help explains."""

    structures: list[Path]
    output: Path
    validation: list[Path] | None
    hold_out: str | None
    test: list[Path] | None
    init: str | None
    recipe: str
    width: int | None
    inputs: str | None
    decoder: str | None
    epochs: int | None
    minutes: float | None
    learning_rate: float | None
    shuffled: float
    max_length: int
    resume: bool
    seed: int
    threads: int | None
    device: str
    on_error: Callable[[InputError], None]

    @plain_cuda_errors("training")
    def run(self, command: str) -> None:
        plan, device = self._plan(), torch_device(self.device)
        self._check_output()
        torch.manual_seed(self.seed % 2**63)
        network = self._network().to(device)
        training, validation = self._split()
        tests = {path: self._read(path) for path in self.test or ()}
        sizes = " + ".join(str(len(known)) for known in validation) or "none"
        _say(f"training on {len(training)} structures, validating on {sizes}")
        trainer = Trainer(network, plan, training, validation, self.output, command, _say)
        with torch_threads(self.threads):
            if checkpoint_path(self.output).exists():
                trainer.resume()
            elif validation and (self.init or network.input_kind == "ensemble"):
                # The starting point is a candidate too.
                trainer.validate()
            trainer.run()
            _say(f"wrote {self.output}")
            if tests:
                self._print_scores(tests)

    def _plan(self) -> Plan:
        recipe = RECIPES[_one_of(RECIPES, self.recipe, "--recipe")]
        for option, value in (("--minutes", self.minutes), ("--learning-rate", self.learning_rate)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{option} must be a positive number, not {value}")
        if not 0 <= self.shuffled <= 1:
            raise InputError(f"--shuffled must be between 0 and 1, not {self.shuffled}")
        rate = recipe.learning_rate * (_FINE_TUNING_SHARE if self.init else 1)
        return Plan(
            self.recipe,
            _one_of(DECODERS, self.decoder or recipe.decoder, "--decoder"),
            self.learning_rate or rate,
            self.epochs or (math.inf if self.minutes else recipe.epochs),
            self.minutes or math.inf,
            self.seed,
            self.shuffled,
        )

    @property
    def _init_path(self) -> Path | None:
        if self.init is None:
            return None
        return shipped_path(self.init) if self.init in MODEL_NAMES else Path(self.init)

    def _check_output(self) -> None:
        if str(self.output) == "-" or (self.output.exists() and not self.output.is_file()):
            raise InputError(f"--output must name a file, not {self.output}")
        sources = [*self.structures, *(self.validation or ()), *(self.test or ())]
        read = [self._init_path, *(file for path in sources for file in structure_files(path))]
        # Leaving by an error runs the checks and writes nothing.
        with suppress(InterruptedError), output_path(self.output, inputs=read):
            raise InterruptedError
        if checkpoint_path(self.output).exists() and not self.resume:
            raise InputError(
                f"{checkpoint_path(self.output)} holds an unfinished run: "
                "add --resume to continue it, or delete it to start again"
            )

    def _network(self) -> RFold:
        if self._init_path is None:
            return RFold(self.width or FULL_WIDTH, self.inputs or "seq2map")
        network = load_trained(self._init_path).network
        if self.init in MODEL_NAMES and (path := checkpoint_path(self.output)).exists():
            # The run may have begun under a release that shipped another width.
            network = RFold(read_checkpoint(path)["identity"]["width"], network.input_kind)
        if self.width not in (None, network.width) or self.inputs not in (None, network.input_kind):
            raise InputError(
                f"--init fixes the network: width {network.width}, inputs {network.input_kind}"
            )
        return network

    def _read(self, path: Path) -> list[Structure]:
        found = list(read_structures(path, on_error=self.on_error))
        longest = min(self.max_length, MAX_LENGTH)
        kept = [known for known in found if 0 < len(known) <= longest]
        if not kept:
            raise InputError(f"{path} holds no structure of 1 to {longest} nt")
        if len(kept) < len(found):
            _say(f"{path}: left out {len(found) - len(kept)} not of 1 to {longest} nt")
        return kept

    def _split(self) -> tuple[list[Structure], list[list[Structure]]]:
        pool = [known for path in self.structures for known in self._read(path)]
        validation = [self._read(path) for path in self.validation or ()]
        if self.hold_out is not None:
            held = _in_families(pool, self.hold_out)
        else:
            # By sequence, so that duplicates fall on one side.
            split = not validation and len(pool) >= _ENOUGH_TO_SPLIT
            held = [split and zlib.crc32(x.sequence.encode()) % _VALIDATE_ONE_IN == 0 for x in pool]
        training = [known for known, out in zip(pool, held, strict=True) if not out]
        if any(held):
            validation.append(list(compress(pool, held)))
        if self.hold_out is not None:
            training = without_relatives(training, validation[-1])
        if not training:
            raise InputError("no structure is left to train on")
        return training, validation

    def _print_scores(self, tests: dict[Path, list[Structure]]) -> None:
        predictor = load_predictor(self.output, self.device)
        print("set\tsequences\tprecision\trecall\tf1\tvalidity\tms_per_sequence")
        for path, known in tests.items():
            started = time.perf_counter()
            predicted = predictor.pairs([one.sequence for one in known])
            milliseconds = 1000 * (time.perf_counter() - started) / len(known)
            result = evaluate(predicted, known)
            shares = (result.precision, result.recall, result.f1, result.validity)
            figures = (f"{share:.3f}" for share in shares)
            print(path, len(known), *figures, f"{milliseconds:.1f}", sep="\t")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _one_of(choices: Collection[str], choice: str, option: str) -> str:
    if choice not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not '{choice}'")
    return choice


def _in_families(pool: list[Structure], pattern: str) -> list[bool]:
    try:
        families = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--hold-out is not a regular expression: {error}") from None
    held = [bool(families.fullmatch(known.family or "")) for known in pool]
    if not any(held):
        raise InputError(f"no family's whole name matches '{pattern}'")
    return held
