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
