"""The command that every rule runs: `python -m gpexp.experiments.job LOG ACTION ARGUMENT…`.

Hundreds of these start in a run, so each action imports only what it needs.
"""

import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

DISPATCHER, SCHEDULER, TIMEOUT = "GPEXP_DISPATCHER", "GPEXP_SCHEDULER", "GPEXP_TIMEOUT"

Report = Callable[[str], None]


def _cell(report: Report, path: str) -> None:
    """Ask the run's dispatcher for the cell, and pass on its progress."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[DISPATCHER])
        connection.sendall(f"{path}\n".encode())
        for line in connection.makefile():
            event, text = json.loads(line)
            if event == "done":
                return
            if event == "failed":
                raise OSError(text)
            report(text)
    raise OSError("the dispatcher stopped before the cell was finished")


def _act(report: Report, action: str, *arguments: str) -> None:
    if action == "cell":
        _cell(report, *arguments)
    elif action == "gather":
        from gpexp.experiments.gather import gather

        gather(*map(Path, arguments))
    elif action == "train_series":
        from gpexp.experiments.series_job import train_series

        train_series(*map(Path, arguments))
    else:
        from gpexp.experiments import figures

        getattr(figures, action)(*arguments)


def main(log: str, *command: str) -> int:
    with open(log, "w", encoding="utf-8") as file:

        def report(text: str) -> None:
            for stream in (sys.stderr, file):
                print(text, file=stream, flush=True)

        try:
            _act(report, *command)
        except (OSError, ValueError) as error:
            report(f"gpexp: {error}")
            return 1
        except KeyboardInterrupt:
            return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
