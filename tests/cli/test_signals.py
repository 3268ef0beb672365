import signal
import subprocess
import sys

import pytest


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_only_the_earlier_output(tmp_path, stop):
    (tmp_path / "out.dbn").write_text("earlier")
    with subprocess.Popen(
        [sys.executable, "-m", "rfold_fast", "fold", "-o", tmp_path / "out.dbn"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        # More than a pipe holds, so the command is at work once this returns.
        running.stdin.write(b">x\nGGGGAAAACCCC\n" * 20_000)
        running.stdin.flush()
        running.send_signal(stop)
        assert running.wait(timeout=60) == 128 + stop
        assert b"Traceback" not in running.stderr.read()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("out.dbn", "earlier")
    ]


IN_A_FINALISER = """
import signal, sys, time
from rfold_fast import cli
class Doomed:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))
signal.signal(signal.SIGINT, signal.default_int_handler)
cli._run = lambda _: (Doomed() and None, time.sleep(20))
cli.main([])
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_arrives_in_a_finaliser_is_not_lost(stop):
    command = [sys.executable, "-c", IN_A_FINALISER, str(int(stop))]
    done = subprocess.run(command, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (128 + stop, b"")
