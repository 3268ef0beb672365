"""The commands, as one Typer application."""

from __future__ import annotations

from importlib import import_module
from typing import Annotated

import typer

from rfold_fast import __version__

# Each is the function `command` of the module of that name; `train X` is in `train_X`.
_COMMANDS = (
    "fold",
    "scan",
    "merge",
    "plot",
    "cysteine",
    "draw",
    "convert",
    "evaluate",
    "bench",
    "info",
)
_TRAINERS = ("ensemble", "rfold", "cysteine")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Predict RNA secondary structure, scan genomes, and predict disulfide bonding states."""


def build_app(arguments: list[str]) -> typer.Typer:
    """Only the command that `arguments` name is imported, which keeps start-up short."""

    def add(group: typer.Typer, names: tuple[str, ...], asked: list[str], prefix: str) -> None:
        for name in [name for name in names if [name] == asked] or names:
            command = import_module(f"rfold_fast.cli.{prefix}{name}").command
            # Left to itself, the list of commands cuts each summary off.
            group.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)

    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if arguments[:1] != ["train"]:
        add(app, _COMMANDS, arguments[:1], "")
    if not arguments or arguments[0] not in _COMMANDS:
        train = typer.Typer(no_args_is_help=True, help="Fit a model to your own data.")
        add(train, _TRAINERS, arguments[1:2], "train_")
        app.add_typer(train, name="train")
    return app
