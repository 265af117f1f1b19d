"""The command that every rule runs: `python -m gpexp.pipeline.execution.job LOG ACTION ARGUMENT…`.

Hundreds of these start in a run, so it only passes the action to the run's dispatcher and reports back.
In a batch job there is no dispatcher, and it computes its cell itself.
"""

import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

DISPATCHER = "GPEXP_DISPATCHER"


def _delegate(command: tuple[str, ...], report: Callable[[str], None]) -> None:
    with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError, FileNotFoundError):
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
    def report(text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        with suppress(OSError), open(log, "a", encoding="utf-8") as file:  # the disk may be what is wrong
            print(text, file=file)

    with suppress(OSError):
        open(log, "w").close()
    try:
        if DISPATCHER in os.environ:
            _delegate(command, report)
        else:
            import_module("gpexp.pipeline.execution.compute").compute_here(*command[1:], report=report)
    except (OSError, ValueError) as error:
        report(f"gpexp: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
