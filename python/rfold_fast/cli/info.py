"""`rfold-fast info`."""

import json
from pathlib import Path
from typing import Any

from rfold_fast import __version__, _cpu
from rfold_fast.cli.options import Json


def command(as_json: Json = False) -> None:
    """Show the version, the instruction set, the state of CUDA, and the shipped models."""
    facts = _gather()
    print(json.dumps(facts, indent=2) if as_json else _describe(facts))


def _gather() -> dict[str, Any]:
    from rfold_fast import cuda, weights
    from rfold_fast.models import DEFAULT_MODEL

    status = cuda.status()
    return {
        "version": __version__,
        "instruction_set": _cpu.active_isa(),
        "supported_instruction_sets": _cpu.supported_isas(),
        "cuda": {
            "built": status.built,
            "available": status.problem is None,
            "problem": status.problem,
            "devices": [device._asdict() for device in status.devices],
        },
        "default_model": DEFAULT_MODEL,
        "models": {
            path.stem: {"command": weights.read_weights(path).command}
            for path in sorted(Path(weights.__file__).parent.glob("*.safetensors"))
        },
    }


def _describe(facts: dict[str, Any]) -> str:
    supported = ", ".join(facts["supported_instruction_sets"])
    devices = "; ".join(
        f"{device['name']} (compute {device['capability']}, {device['memory'] / 2**30:.0f} GiB)"
        for device in facts["cuda"]["devices"]
    )
    lines = [
        f"rfold-fast {facts['version']}",
        f"instruction set: {facts['instruction_set']} (this CPU runs {supported})",
        f"CUDA: {facts['cuda']['problem'] or devices}",
        "models, and the commands that trained them:",
    ]
    for name, model in facts["models"].items():
        default = " (default)" if name == facts["default_model"] else ""
        lines.append(f"  {name}{default}: {model['command']}")
    return "\n".join(lines)
