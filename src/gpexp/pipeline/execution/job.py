"""The command that every rule runs: `python -m gpexp.pipeline.execution.job LOG ACTION ARGUMENT…`.

Hundreds of these start in a run, so it only passes the action to the run's dispatcher and reports back.
In a batch job there is no dispatcher, and it computes its cell itself. A failure's traceback goes to the
log alone, and its cause, last, to both the log and standard error.
"""

import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import chdir, suppress
from importlib import import_module

DISPATCHER = "GPEXP_DISPATCHER"
SOCKET = "socket"  # always named from within its folder: an address may have only about 100 bytes
CAUSE = "gpexp: "


def explain(error: BaseException) -> list[str]:
    """Its cause and its traceback. The pipeline's own errors are sentences; others need their type."""
    is_sentence = isinstance(error, OSError | ValueError) and str(error)
    cause = str(error) if is_sentence else f"{type(error).__name__}: {error}".removesuffix(": ")
    return [cause, "".join(import_module("traceback").format_exception(error))]


def causes_in(log: str) -> list[str]:
    """That with which the log ends, if its job failed."""
    with suppress(OSError), open(log, encoding="utf-8", errors="replace") as file:
        _, found, cause = f"\n{file.read()}".partition(f"\n{CAUSE}")
        return [CAUSE + cause.strip()] if found else []
    return []


def _delegate(command: tuple[str, ...], report: Callable[[str], None]) -> list[str]:
    """Nothing; or, as from `explain`, why it failed."""
    with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError, FileNotFoundError):
        with chdir(os.environ[DISPATCHER]):
            connection.connect(SOCKET)
        connection.sendall(f"{json.dumps(command)}\n".encode())
        for line in connection.makefile():
            event, *texts = json.loads(line)
            if event == "ended":
                return texts
            report(*texts)
    raise OSError("the dispatcher stopped before the job was finished")


def main(log: str, *command: str) -> int:
    def note(text: str) -> None:
        # The disk may be what is wrong.
        with suppress(OSError), open(log, "a", encoding="utf-8", errors="backslashreplace") as file:
            print(text, file=file)

    def report(text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        note(text)

    with suppress(OSError):
        open(log, "w").close()
    failure = []
    try:
        if DISPATCHER in os.environ:
            failure = _delegate(command, report)
        else:
            import_module("gpexp.pipeline.execution.compute").compute_here(*command[1:], report=report)
    except Exception as error:
        failure = explain(error)
    except KeyboardInterrupt:
        return 130
    if failure:
        cause, traceback = failure
        note(traceback)
        report(CAUSE + cause)
    return int(bool(failure))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
