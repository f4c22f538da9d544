"""The `streampca-mqtt` command."""

import signal
import sys

from streampca._core.errors import Error
from streampca._core.logs import configure_logs
from streampca._mqtt.settings import load


def main() -> None:
    configure_logs()
    try:
        settings = load(sys.argv[1:])
        # Only now, so that a missing extra is one line and --help works without it.
        from streampca._mqtt.bridge import Bridge

        bridge = Bridge(settings)
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: bridge.stop())
        bridge.run()
    except (Error, OSError, ModuleNotFoundError) as error:
        sys.exit(f"streampca-mqtt: {error}")


if __name__ == "__main__":
    main()
