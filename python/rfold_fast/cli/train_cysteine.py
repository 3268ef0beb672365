"""`rfold-fast train cysteine`"""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.cysteine import Esm
from rfold_fast.cli.options import Device, Seed, Threads, command_line
from rfold_fast.errors import InputError


def command(
    context: typer.Context,
    data: Annotated[
        Path,
        typer.Argument(help="TSV with id, sequence, bonds, and optionally cluster and fold."),
    ],
    model: Annotated[str, typer.Option(metavar="dhrf|descriptors|esm")] = "descriptors",
    pssm: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR|NPZ", help="A folder of <id>.pssm, or an archive of 8 × the scores by id."
        ),
    ] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Print the accuracy on held-out folds.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Where to save the weights.")
    ] = None,
    esm: Esm = None,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Train or cross-validate a predictor of disulfide bonding states."""
    from threadpoolctl import threadpool_limits

    from rfold_fast import io
    from rfold_fast.cysteine import metrics, training
    from rfold_fast.cysteine.dataset import read_examples
    from rfold_fast.cysteine.predictor import MODEL_NAMES, Features
    from rfold_fast.resources import thread_count

    if model not in MODEL_NAMES:
        raise InputError(f"the model must be one of {', '.join(MODEL_NAMES)}, not '{model}'")
    if output is None and not cross_validate:
        raise InputError("give -o FILE to save a model, --cross-validate to test one, or both")
    with ExitStack() as stack:
        file = output and stack.enter_context(io.output(output, "wb", inputs=[data, pssm]))
        examples = read_examples(data, pssm)
        features = Features.of(model, pssm is not None, esm, device)
        print(f"training on {len(examples):,} chains", file=sys.stderr)
        labelled = training.Labelled.of(examples, features, threads)
        stack.enter_context(threadpool_limits(1, "blas"))
        if cross_validate:
            folds = labelled.folds(seed)
            found = training.cross_validate(
                labelled, folds, model, features, seed, thread_count(threads)
            )
            print(*metrics.report(found, labelled.chains, labelled.bonded, folds), sep="\n")
        if file:
            predictor = training.train(labelled, model, features, seed)
            file.write(predictor.to_weights(command_line(context)).to_bytes())
