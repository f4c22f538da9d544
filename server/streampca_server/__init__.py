"""The streampca server. Imports run one way: app, rpc, registry, then numerics and storage."""

import sys

# Here, so that every command says it before an import of something that Windows lacks can fail.
if sys.platform == "win32":
    sys.exit("streampca's server and store do not run on Windows; run them in Docker or WSL")
