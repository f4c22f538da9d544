"""The entry point, where every failure becomes a message and an exit code."""

import os
import signal
import sys
from collections.abc import Sequence

from streampca._cli.errors import Exit, InputError, explain
from streampca._cli.output import note
from streampca._core.errors import Error
from streampca._core.extras import needs_extra
from streampca._core.process import tune_process


def run(arguments: Sequence[str]) -> int:
    try:
        with needs_extra("cli"):
            from streampca._cli.app import app
        app(args=arguments, prog_name="streampca")
    except SystemExit as ending:
        return int(ending.code or Exit.OK)
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except (Error, InputError, OSError, ModuleNotFoundError) as error:
        code, message = explain(error)
        note(f"streampca: {message}")
        return code
    return Exit.OK


def main() -> None:
    tune_process()
    # Unwinding is what removes an unfinished output file.
    if sys.platform == "win32":
        hang_up = signal.SIGBREAK
    else:
        hang_up = signal.SIGHUP
    for number in (signal.SIGTERM, hang_up):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    code = run(sys.argv[1:])
    # All output has been flushed, or has failed. Python would try that again, and exit with 120.
    os._exit(code)


if __name__ == "__main__":
    main()
