"""`rfold-fast bench`."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice, product
from pathlib import Path
from typing import Annotated

import typer

from rfold_fast.alphabet import as_rna
from rfold_fast.cli.options import Device, Json, Seed, SkipInvalid
from rfold_fast.cli.rejections import Rejections, rejections
from rfold_fast.errors import InputError
from rfold_fast.resources import MOST_THREADS

_MOST_RECORDS = 100_000
_LARGEST = {"--lengths": 100_000, "--threads": MOST_THREADS}


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT", help="Your sequences. By default, random ones."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="By default ensemble. Repeat it to compare models."),
    ] = None,
    lengths: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N,N,...",
            help="By default 64 to 1024, or INPUT's own. With INPUT, stretches are cut from it.",
        ),
    ] = None,
    threads: Annotated[
        list[str] | None, typer.Option(metavar="N,N,...", help="By default 1.")
    ] = None,
    device: Device = "cpu",
    peers: Annotated[
        bool, typer.Option("--peers", help="Also time ViennaRNA and LinearFold, if installed.")
    ] = False,
    seconds: Annotated[
        float, typer.Option(min=0, max=3600, help="The time for each measurement.")
    ] = 0.5,
    seed: Seed = 0,
    as_json: Json = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plot the latencies: .svg, .png or .pdf.")
    ] = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Measure cold start, latency, throughput and memory on this machine."""
    from rfold_fast.bench import report, workloads
    from rfold_fast.bench.measure import hardware, measure
    from rfold_fast.bench.peers import installed_peers
    from rfold_fast.io import output
    from rfold_fast.models import DEFAULT_MODEL, load_model

    sizes, teams = _numbers("--lengths", lengths), _numbers("--threads", threads) or [1]
    models = model or [DEFAULT_MODEL]
    for name in models:
        load_model(name, device)
    others = installed_peers() if peers else {}
    machine = hardware(device)
    with rejections(skip_invalid) as rejected, ExitStack() as stack:
        work = workloads.choose(_read(inputs, rejected) if inputs else None, sizes, seed)
        if plot:
            from rfold_fast.drawing.canvas import check_picture_path

            format = check_picture_path(plot)
            picture = stack.enter_context(output(plot, "wb", inputs=inputs or ()))
        results = []
        for name, team, workload in product(models, teams, work):
            try:
                results.append(measure(name, workload, team, device, seconds, others))
            except InputError as error:
                rejected.report(f"{name}, length {workload.label}: {error}")
        if not results:
            raise InputError("nothing could be measured")
        facts = {"hardware": machine, "results": list(map(asdict, results))}
        print(json.dumps(facts, indent=2) if as_json else report.describe(machine, results))
        if plot:
            title = str(machine["cpu" if device == "cpu" else "device"])
            picture.write(report.plot(results, title, format))


def _numbers(option: str, values: list[str] | None) -> list[int]:
    words = " ".join(values or ()).replace(",", " ").split()
    for word in words:
        if not (word.isdecimal() and len(word) < 10 and 1 <= int(word) <= _LARGEST[option]):
            raise InputError(f"{option} takes numbers from 1 to {_LARGEST[option]:,}, not {word!r}")
    return [int(word) for word in words]


def _read(arguments: list[str], rejected: Rejections) -> list[str]:
    """In the letters that every peer reads."""
    from rfold_fast.cli.inputs import checked_inputs, input_batches

    if any(word.isdecimal() and not Path(word).exists() for word in arguments):
        raise InputError("join several lengths or thread counts with commas: --lengths 64,128")
    batches = input_batches(checked_inputs(arguments), rejected.report)
    records = islice((record for _, batch in batches for record in batch), _MOST_RECORDS)
    if sequences := [as_rna(record.sequence) for record in records]:
        return sequences
    raise InputError("the input holds no sequence")
