"""`rfold-fast cysteine`"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rfold_fast._text import rows
from rfold_fast.cli.inputs import Batch, checked_inputs, input_batches
from rfold_fast.cli.options import Device, Output, SkipInvalid, Threads
from rfold_fast.cli.rejections import Rejections, rejections
from rfold_fast.errors import InputError
from rfold_fast.ragged import slices

if TYPE_CHECKING:
    from rfold_fast.cysteine.chains import Protein
    from rfold_fast.cysteine.predictor import Calls
    from rfold_fast.structure import Record

_HEADER = "id\tposition\tprobability\tbonded\n"
_BATCHES_A_THREAD = 4

Esm = Annotated[
    str | None,
    typer.Option(metavar="FOLDER|NAME", help="Where the esm model's language model comes from."),
]


def command(
    proteins: Annotated[
        list[str] | None,
        typer.Argument(help="FASTA files, sequences, or - for standard input."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="dhrf, descriptors, esm, or a weights file.")
    ] = "descriptors",
    pssm: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="A folder with PSI-BLAST's <id>.pssm for each chain.",
        ),
    ] = None,
    prior: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="The share of bonded cysteines to expect. The shipped models assume 0.386.",
        ),
    ] = None,
    esm: Esm = None,
    threads: Threads = None,
    device: Device = "cpu",
    output: Output = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Predict which cysteines are in disulfide bonds."""
    from rfold_fast import io
    from rfold_fast.cysteine import load_predictor
    from rfold_fast.cysteine.predictor import BATCH_RESIDUES, checked_prior
    from rfold_fast.resources import thread_count

    inputs = checked_inputs(proteins, protein=True)
    prior = None if prior is None else checked_prior(prior)
    read: list[str | Path] = [*inputs, model, *(pssm.glob("*.pssm") if pssm else ())]
    with rejections(skip_invalid) as rejected, io.output(output, inputs=read) as out:
        predictor = load_predictor(model, pssm is not None, esm, device)
        done = 0
        batches = input_batches(inputs, rejected.report, protein=True)
        enough = _BATCHES_A_THREAD * BATCH_RESIDUES * thread_count(threads)
        for names, chains in _groups(batches, enough, pssm, rejected):
            if not done:
                out.write(_HEADER)
            owners = (
                name for name, each in zip(names, chains, strict=True) if "C" in each.sequence
            )
            for calls in predictor.predict_batches(chains, prior, threads):
                out.writelines(_rows(owners, calls))
            done += len(chains)
        rejected.require_results(done)
        if not done:
            out.write(_HEADER)


def _groups(
    batches: Iterable[Batch], enough: int, pssm: Path | None, rejected: Rejections
) -> Iterator[tuple[list[str], list[Protein]]]:
    """Names and proteins, with `enough` residues at a time to keep every thread busy."""
    names: list[str] = []
    proteins: list[Protein] = []
    residues, any_usable = 0, False
    for where, records in batches:
        if not any_usable and not rejected.skip_invalid:
            _refuse_nucleotides(where, records)
        for name, protein in _usable(where, records, pssm, rejected):
            names.append(name)
            proteins.append(protein)
            residues, any_usable = residues + len(protein.sequence), True
        if residues >= enough:
            yield names, proteins
            names, proteins, residues = [], [], 0
    if names:
        yield names, proteins


def _rows(names: Iterator[str], calls: Calls) -> Iterator[str]:
    counts, positions, probabilities, bonded = calls
    positions = positions + 1
    for own in slices(counts):
        template = next(names).replace("%", "%%") + "\t%d\t%.4f\t%d\n"
        yield rows(template, positions[own], probabilities[own], bonded[own])


def _refuse_nucleotides(where: str, records: list[Record]) -> None:
    """One message for the file, in place of one for each of its records."""
    from rfold_fast.cysteine.chains import looks_like_nucleotides

    if len(records) > 1 and all(looks_like_nucleotides(record.sequence) for record in records):
        raise InputError(
            f"{where} holds nucleotide sequences, not proteins; "
            "translate them, or give them to `rfold-fast fold`"
        )


def _usable(
    where: str, records: list[Record], pssm: Path | None, rejected: Rejections
) -> Iterator[tuple[str, Protein]]:
    from rfold_fast.cysteine.chains import Protein, clean_protein
    from rfold_fast.cysteine.pssm import find_pssm, read_pssm
    from rfold_fast.io.tables import table_cell
    from rfold_fast.io.text import quoted

    for record in records:
        name = record.name.split(None, 1)[0]
        try:
            sequence = clean_protein(record.sequence)
            profile = (
                read_pssm(find_pssm(pssm, name), sequence) if pssm and "C" in sequence else None
            )
        except InputError as error:
            rejected.report(f"{where}, {quoted(name)}: {error}")
        else:
            yield table_cell(name), Protein(sequence, profile)
