"""`rfold-fast cysteine`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rfold_fast.cli.inputs import checked_inputs, input_batches
from rfold_fast.cli.options import Device, Output, SkipInvalid, Threads
from rfold_fast.cli.rejections import Rejections, rejections
from rfold_fast.errors import InputError

if TYPE_CHECKING:
    from rfold_fast.cysteine.chains import Protein
    from rfold_fast.structure import Record

_HEADER = "id\tposition\tprobability\tbonded\n"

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
    from rfold_fast.cysteine.predictor import checked_prior

    inputs = checked_inputs(proteins, protein=True)
    prior = None if prior is None else checked_prior(prior)
    read: list[str | Path] = [*inputs, model, *(pssm.glob("*.pssm") if pssm else ())]
    with rejections(skip_invalid) as rejected, io.output(output, inputs=read) as out:
        predictor = load_predictor(model, pssm is not None, esm, device)
        done = 0
        for where, records in input_batches(inputs, rejected.report, protein=True):
            if not done and not skip_invalid:
                _refuse_nucleotides(where, records)
            names, chains = _usable(where, records, pssm, rejected)
            if chains and not done:
                out.write(_HEADER)
            out.writelines(
                f"{name}\t{position + 1}\t{probability:.4f}\t{bonded:d}\n"
                for name, found in zip(
                    names, predictor.predict_many(chains, prior, threads), strict=True
                )
                for position, probability, bonded in found
            )
            done += len(chains)
        rejected.require_results(done)
        if not done:
            out.write(_HEADER)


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
) -> tuple[list[str], list[Protein]]:
    from rfold_fast.cysteine.chains import Protein, clean_protein
    from rfold_fast.cysteine.pssm import find_pssm, read_pssm
    from rfold_fast.io.tables import table_cell
    from rfold_fast.io.text import quoted

    names, proteins = [], []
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
            names.append(table_cell(name))
            proteins.append(Protein(sequence, profile))
    return names, proteins
