"""The command `quantfuzz aarch64`, which sets up a runner on an emulated ARM CPU."""

import shlex

from quantfuzz.backends import for_aarch64
from quantfuzz.core.errors import Status
from quantfuzz.core.settings import Settings
from quantfuzz.core.terminal import say
from quantfuzz.runners import aarch64


def main(settings: Settings) -> Status:
    program = aarch64.set_up(settings.paths[0], for_aarch64())
    say(f"next: quantfuzz run --runner {shlex.quote(shlex.quote(str(program)))}", "bold")
    return Status.OK
