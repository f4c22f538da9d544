"""A server that is expected not to start."""

import subprocess

from tests.support.servers import COMMAND


def failed_start(store, *flags, listen="127.0.0.1:0"):
    """What the server says as it gives up. If it did start, its closed input would stop it."""
    where = f"--listen={listen}", f"--store={store}", "--metrics-listen=off"
    command = [*COMMAND, *where, "--stop-with-stdin", *flags]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode > 0, done.stdout
    assert not done.stdout
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]
