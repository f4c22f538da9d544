"""Usage errors that repeat none of its values, which may be secrets."""

import argparse
import re
from typing import NoReturn


class RedactingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        lead, is_unknown, words = message.partition("unrecognized arguments: ")
        if is_unknown:
            shown = (re.match(r"--[a-z-]+(?==|$)", word) for word in words.split())
            message = lead + is_unknown + " ".join(flag[0] if flag else "..." for flag in shown)
        super().error(re.sub(r"(?<=invalid choice): .*(?= \(choose from)", "", message))
