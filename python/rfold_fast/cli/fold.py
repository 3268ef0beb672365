"""`rfold-fast fold`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.cli.fold_options import (
    Destination,
    Dms,
    Energy,
    MaxMemory,
    MaxSpan,
    MinProbability,
    Pseudoknots,
    Shape,
    Threshold,
)
from rfold_fast.cli.inputs import Batch, checked_inputs, input_batches
from rfold_fast.cli.options import Device, RnaModel, Seed, SkipInvalid, Threads
from rfold_fast.cli.probing import probing_files, with_reactivities
from rfold_fast.cli.rejections import rejections
from rfold_fast.errors import InputError
from rfold_fast.io.layouts import MIN_PROBABILITY, Layout
from rfold_fast.io.sequences import CONSTRAINT
from rfold_fast.io.text import read_lines
from rfold_fast.io.writing import choose_format, structure_writer

_PROBABILITY_TABLES = ("pairs", "bases")


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT",
            help="FASTA, FASTQ or plain files, or sequences. By default, standard input.",
        ),
    ] = None,
    output: Destination = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="dbn, ct, bpseq, tsv or jsonl; or a table of probabilities: pairs or bases. "
            "By default, what the output's ending says, or dbn.",
        ),
    ] = None,
    model: RnaModel = "ensemble",
    constraint: Annotated[
        bool,
        typer.Option(
            "-C",
            "--constraint",
            help="Obey the line of . x | < > ( ) after each sequence, or one given as an "
            "argument of its own.",
        ),
    ] = False,
    shape: Shape = None,
    dms: Dms = None,
    threshold: Threshold = None,
    pseudoknots: Pseudoknots = None,
    max_span: MaxSpan = None,
    probabilities: Annotated[
        bool,
        typer.Option(
            "--probabilities", help="Write pair probabilities: as a table, or within jsonl."
        ),
    ] = False,
    min_probability: MinProbability = MIN_PROBABILITY,
    accessibility: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="U",
            help="Write the probability that the U bases from each position on are all unpaired.",
        ),
    ] = None,
    samples: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Also draw N structures from the ensemble."),
    ] = 0,
    seed: Seed = 0,
    energy: Energy = False,
    threads: Threads = None,
    max_memory: MaxMemory = None,
    device: Device = "cpu",
    skip_invalid: SkipInvalid = False,
) -> None:
    """Predict the secondary structure of RNA sequences."""
    from rfold_fast.folding import fold_many
    from rfold_fast.models import load_model

    sources, shared_constraint = _split_constraint(inputs or [], constraint)
    sources = checked_inputs(sources)
    asked = {
        "--accessibility": accessibility,
        "--probabilities": probabilities,
        "--samples": samples,
        "--energy": energy,
    }
    format = _format_for(format, output, [option for option, given in asked.items() if given])
    probing = probing_files(shape=shape, dms=dms)
    read = [
        *(inputs or sources),
        model,
        *(file for files in probing for file in files.files.values()),
    ]
    with (
        rejections(skip_invalid) as rejected,
        structure_writer(output, Layout(format, energy, min_probability), read) as writer,
    ):
        fold = partial(
            fold_many,
            model=load_model(model, device),
            threads=threads,
            threshold=threshold,
            pseudoknots=pseudoknots,
            max_span=max_span,
            probabilities=probabilities or format in _PROBABILITY_TABLES,
            accessibility=accessibility,
            samples=samples,
            seed=seed,
            max_memory=max_memory,
        )
        batches = input_batches(sources, rejected.report, constraints=constraint)
        if constraint:
            batches = _constrained(batches, shared_constraint)
        if probing:
            batches = with_reactivities(batches, probing, rejected)
        for where, records in batches:
            writer.write(fold(records, on_error=partial(rejected.report_record, where)))
        rejected.require_results(writer.count)


def _format_for(format: str | None, output: str | None, asked: list[str]) -> str:
    """The format to write, which must have room for all that the options in `asked` add."""
    room = {
        "--accessibility": ("bases", "jsonl"),
        "--probabilities": ("pairs", "bases", "jsonl"),
        "--samples": ("dbn", "ct", "bpseq", "tsv", "jsonl"),
        "--energy": ("dbn", "ct", "bpseq", "tsv", "jsonl"),
    }
    chosen = choose_format(format, output)
    if (
        asked
        and chosen not in room[asked[0]]
        and (chosen == "tsv" or (chosen, format) == ("dbn", None))
    ):
        chosen = "jsonl" if len(asked) > 1 and chosen == "dbn" else room[asked[0]][0]
    for option in asked:
        if chosen not in room[option]:
            raise InputError(f"{option} needs --format {' or '.join(room[option])}, not {chosen}")
    return chosen


def _split_constraint(arguments: list[str], allowed: bool) -> tuple[list[str], str | None]:
    """The inputs, and the constraint that stands alone among them: typed, or in a file."""
    found = {}
    for argument in arguments:
        if not os.path.lexists(argument):
            found[argument] = argument
        elif allowed and len(arguments) > 1 and Path(argument).is_file():
            lines = (line for _, line in read_lines(argument) if line[0] not in "#;")
            first = next(lines, "")
            first = next(lines, "") if first.startswith(">") else first
            found[argument] = first + "".join(lines) if CONSTRAINT.fullmatch(first) else ""
    found = {argument: text for argument, text in found.items() if CONSTRAINT.fullmatch(text)}
    if len(found) > 1:
        raise InputError("give one constraint, or put each after its sequence in a file")
    if found and not allowed:
        raise InputError("a constraint needs -C")
    return [text for text in arguments if text not in found], next(iter(found.values()), None)


def _constrained(batches: Iterator[Batch], shared: str | None) -> Iterator[Batch]:
    any_record, any_constraint = False, False
    for where, records in batches:
        records = [record._replace(constraint=record.constraint or shared) for record in records]
        any_record = True
        any_constraint = any_constraint or any(record.constraint for record in records)
        yield where, records
    if any_record and not any_constraint:
        raise InputError("-C was given, but no sequence is followed by a constraint")
