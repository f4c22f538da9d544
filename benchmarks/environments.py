"""One virtual environment for each peer, so that each gets the dependencies it asks for."""

import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# Not the system's temporary directory: that is often memory, where a sync is free.
SCRATCH = PACKAGE / ".scratch"
PROJECT = "project"  # the environment that runs the harness, and streampca


def interpreter(environment: str) -> Path:
    """Return the environment's Python, installing it first if it is missing or out of date."""
    if environment == PROJECT:
        return Path(sys.executable)
    home = PACKAGE / ".peers" / environment
    python = home / "bin" / "python"
    requirements = PACKAGE / "requirements" / f"{environment}.txt"
    # Written last, so that an interrupted install starts over.
    stamp = home / "installed.txt"
    wanted = _expand(requirements)
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing {environment} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", "-r", requirements], check=True)
        stamp.write_text(wanted)
    return python


def _expand(requirements: Path) -> str:
    return "\n".join(
        _expand(requirements.with_name(line[3:])) if line.startswith("-r ") else line
        for line in requirements.read_text().splitlines()
    )
