"""`rfold-fast train ensemble`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.options import Seed, SkipInvalid, Threads, command_line
from rfold_fast.cli.rejections import rejections
from rfold_fast.io.text import quoted


def command(
    context: typer.Context,
    structures: Annotated[
        list[Path], typer.Argument(help="Files or folders of known structures to train on.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The weights file to write.")],
    init: Annotated[
        str | None,
        typer.Option(
            metavar="ensemble|PATH",
            help="Start from these weights: best with fewer than a few thousand structures.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, max=10**6, help="Batches of 16. By default, eight passes' worth."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Fit the ensemble model's loop weights to known structures."""
    from rich.console import Console
    from rich.progress import Progress

    from rfold_fast import io
    from rfold_fast.io.structures import structure_files
    from rfold_fast.resources import thread_count
    from rfold_fast.train.ensemble import LONGEST, default_steps, train_ensemble
    from rfold_fast.weights import read_weights, shipped_path

    inputs = [file for source in structures for file in structure_files(source)]
    start = None
    if init is not None:
        inputs.append(start_path := shipped_path(init) if init == "ensemble" else Path(init))
        start = read_weights(start_path, "ensemble")
    console = Console(stderr=True)
    with rejections(skip_invalid) as rejected, io.output(output, "wb", inputs=inputs) as file:
        examples = []
        for source in structures:
            for example in io.read_structures(source, on_error=rejected.report):
                if len(example) <= LONGEST:
                    examples.append(example)
                else:
                    rejected.report(
                        f"{source}, record {quoted(example.name)}: it has {len(example):,} nt; "
                        f"training takes at most {LONGEST:,}"
                    )
        steps = steps or default_steps(len(examples))
        with Progress(console=console, disable=not console.is_terminal) as progress:
            task = progress.add_task("training", total=steps)
            weights = train_ensemble(
                examples,
                steps=steps,
                init=start,
                seed=seed,
                threads=thread_count(threads),
                command=command_line(context),
                on_step=lambda _: progress.advance(task),
            )
        file.write(weights.to_bytes())
        print(f"fitted {len(examples):,} structures; fold with --model {output}", file=sys.stderr)
