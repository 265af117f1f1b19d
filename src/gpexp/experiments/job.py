"""The command that every rule runs: `python -m gpexp.experiments.job LOG ACTION ARGUMENT…`.

Hundreds of these start in a run, so it only passes the action to the run's dispatcher and reports back.
"""

import json
import os
import socket
import sys
from collections.abc import Callable

DISPATCHER, SCHEDULER, TIMEOUT = "GPEXP_DISPATCHER", "GPEXP_SCHEDULER", "GPEXP_TIMEOUT"


def _delegate(command: tuple[str, ...], report: Callable[[str], None]) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[DISPATCHER])
        connection.sendall(f"{json.dumps(command)}\n".encode())
        for line in connection.makefile():
            event, text = json.loads(line)
            if event == "done":
                return
            if event == "failed":
                raise OSError(text)
            report(text)
    raise OSError("the dispatcher stopped before the job was finished")


def main(log: str, *command: str) -> int:
    with open(log, "w", encoding="utf-8") as file:

        def report(text: str) -> None:
            for stream in (sys.stderr, file):
                print(text, file=stream, flush=True)

        try:
            _delegate(command, report)
        except OSError as error:
            report(f"gpexp: {error}")
            return 1
        except KeyboardInterrupt:
            return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
