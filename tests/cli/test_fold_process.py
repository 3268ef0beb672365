"""What only a real process shows: pipes and redirections."""

import gzip
import select
import subprocess
import sys
from subprocess import PIPE

import pytest

COMMAND = [sys.executable, "-m", "rfold_fast", "fold"]


@pytest.mark.parametrize("arguments", [[], ["-"], ["/dev/stdin"]])
def test_compressed_standard_input(arguments):
    fasta = gzip.compress(">é\nAAAA\n".encode())
    done = subprocess.run(COMMAND + arguments, input=fasta, capture_output=True, check=True)
    assert done.stdout == ">é\nAAAA\n....\n".encode()


@pytest.mark.parametrize("sent", [b"AAAA\n", b">seq1\nAAAA\n>next\n", b"@seq1\nAAAA\n+\nIIII\n"])
def test_a_record_is_answered_while_the_input_stays_open(sent):
    with subprocess.Popen(COMMAND, stdin=PIPE, stdout=PIPE, bufsize=0) as process:
        process.stdin.write(sent)
        answered, _, _ = select.select([process.stdout], [], [], 60)
        answer = process.stdout.read(100) if answered else None
        process.kill()
    assert answer == b">seq1\nAAAA\n....\n"


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "in.fa").write_text(">a\nGGGAAACCC\n" * 50_000)
    with subprocess.Popen([*COMMAND, tmp_path / "in.fa"], stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b">a\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_redirected_input_is_not_overwritten(tmp_path):
    path = tmp_path / "in.fa"
    path.write_text(">a\nACGU\n")
    with path.open() as source, path.open("a") as appended:
        assert subprocess.run([*COMMAND, "-o", path], stdin=source).returncode == 1
        assert subprocess.run([*COMMAND, path], stdout=appended).returncode == 1
    assert path.read_text() == ">a\nACGU\n"
