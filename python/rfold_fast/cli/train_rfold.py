"""`rfold-fast train rfold`."""

from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.options import Device, Seed, SkipInvalid, Threads, command_line
from rfold_fast.cli.rejections import rejections
from rfold_fast.errors import require_extra


def command(
    context: typer.Context,
    structures: Annotated[
        list[Path], typer.Argument(help="Files or folders of known structures to train on.")
    ],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", help="The weights file. It holds the best network so far."),
    ],
    validation: Annotated[
        list[Path] | None,
        typer.Option(
            help="Structures that choose the best network and its threshold; may be repeated. "
            "By default a twentieth of the training set, if that has 200 or more."
        ),
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="Validate on the families so named; train on neither them nor close relatives.",
        ),
    ] = None,
    test: Annotated[
        list[Path] | None, typer.Option(help="Structures to score the result on; may be repeated.")
    ] = None,
    init: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="Fine-tune rfold, refined, or a weights file."),
    ] = None,
    recipe: Annotated[
        str,
        typer.Option(metavar="fast|paper", help="The paper's is MSE, Adam at 0.001 and batch 1."),
    ] = "fast",
    width: Annotated[
        int | None,
        typer.Option(min=1, max=128, help="First-level channels: 32 by default, as in the paper."),
    ] = None,
    inputs: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="seq2map (the default), ufold (RFold-U), concat (RFold-SS), "
            "or ensemble (the refined model).",
        ),
    ] = None,
    decoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The decoder and its loss: rowcol, paper, release, e2efold (RFold-E) or "
            "sigmoid (RFold-S). By default the recipe's.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="Without --minutes, 10 (fast) or 100 (paper) by default."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="A time budget, over which the learning rate decays.")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(help="By default the recipe's, or a quarter of it with --init.")
    ] = None,
    shuffled: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="Replace this share of the examples by shuffles, labelled by the ensemble model. "
            "It helps on unseen families.",
        ),
    ] = 0.0,
    max_length: Annotated[
        int, typer.Option(min=1, help="Leave longer structures out of every set.")
    ] = 1000,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Continue a stopped run from OUTPUT.checkpoint, if any."),
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    device: Device = "cpu",
    skip_invalid: SkipInvalid = False,
) -> None:
    """Train RFold's U-Net, or fine-tune it on your own structures."""
    arguments = dict(locals())
    require_extra("torch", "torch", "training the RFold network")
    from rfold_fast.train.rfold_job import Job

    recorded = command_line(arguments.pop("context"))
    with rejections(arguments.pop("skip_invalid")) as rejected:
        Job(**arguments, on_error=rejected.report).run(recorded)
