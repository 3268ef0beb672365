"""Builds CUDA sources for the host with csrc/cuda/emulation.h, and keeps the results in build/."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMPILER = shlex.split(os.environ.get("CXX", "c++"))
FLAGS = ["-std=c++20", "-O1", "-g1", "-pthread", "-ffp-contract=off", "-DRFOLD_EMULATE_CUDA"]


def build(source: Path, *flags: str) -> Path:
    command = [*COMPILER, *FLAGS, *flags, f"-I{ROOT / 'csrc'}", str(source)]
    # The preprocessed text stands for the source, its headers and the compiler's version.
    text = subprocess.run([*command, "-E", "-P"], stdout=subprocess.PIPE, check=True).stdout
    digest = hashlib.sha256(text + repr(command).encode()).hexdigest()[:16]
    product = ROOT / "build" / "emulation" / f"{source.stem}-{digest}"
    if not product.exists():
        product.parent.mkdir(parents=True, exist_ok=True)
        draft = product.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-o", draft], check=True)
        draft.replace(product)
    return product


def workspace(size):
    """Filled with NaN, so that reading it unwritten shows."""
    return ctypes.create_string_buffer(b"\xff" * size, size) if size else None


def run_sanitized(source: Path, sanitizers: str, *arguments: str):
    program = build(source, f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all")
    # Sanitizers before GCC 14 can crash where the kernel randomises many address bits.
    prefix = ["setarch", platform.machine(), "-R"]
    if not shutil.which("setarch") or subprocess.run([*prefix, "true"]).returncode:
        prefix = []
    settings = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    return subprocess.run(
        [*prefix, program, *arguments], capture_output=True, text=True, env=os.environ | settings
    )
