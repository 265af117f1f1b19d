"""Both Slurm routes on a real Slurm of a controller and three nodes, against a local run.

    apt-get install slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2
    .venv/bin/python scripts/try_slurm.py [SCENARIO ...]     # as root

The script moves to namespaces of its own, which have no way to any other network, and keeps its files in
memory. It is the first process there, so however it ends, the kernel removes all that it has made.
"""

import argparse
import fnmatch
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from slurm_trial import executor, jobqueue
from slurm_trial.hosts import TOP, TrialError, call
from slurm_trial.runs import Run
from slurm_trial.slurm import Cluster

SCENARIOS = {
    f"{route}.{scenario.__name__}": scenario
    for route, module in (("executor", executor), ("jobqueue", jobqueue))
    for scenario in module.SCENARIOS
}
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd", "ip", "unshare", "setpriv")


def isolated() -> int:
    """This command again, in the namespaces. It dies with this process."""
    spaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    command = ["setpriv", "--pdeathsig=KILL", "unshare", *spaces, sys.executable, *sys.argv, "--isolated"]
    try:
        return subprocess.run(command, start_new_session=True).returncode
    except KeyboardInterrupt:
        return 130


def try_all(names: list[str], logs: Path | None) -> int:
    failed = []
    try:
        cluster = Cluster()
        print(call("sinfo", "--version").strip())
        for name in names:
            print(f"{name}: {SCENARIOS[name].__doc__}", flush=True)
            start, folder = time.monotonic(), TOP / name.replace(".", " ")  # with a space, as users' have
            cluster.restore()
            try:
                SCENARIOS[name](cluster, folder)
            except TrialError as error:
                failed.append(name)
                screens = "".join(log.read_text() for log in TOP.glob(f"**/{folder.name}/screen.log"))
                print(f"  FAILED: {error}\n{screens}")
            finally:
                Run.stop_all()
            print(f"  {time.monotonic() - start:.0f} s", flush=True)
    except TrialError as error:
        raise SystemExit(f"The cluster failed: {error}") from None
    finally:
        for log in TOP.rglob("*.log") if logs else ():
            (copy := logs / log.relative_to(TOP)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(log, copy)
    print(f"Failed: {', '.join(failed)}" if failed else f"All {len(names)} passed.")
    return int(bool(failed))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:20}{scenario.__doc__}" for name, scenario in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", default=["*"], help="names or patterns; by default, all")
    parser.add_argument("--logs", type=Path, help="a folder to copy the daemons' and the runs' logs to")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.scenarios if not fnmatch.filter(SCENARIOS, pattern)]:
        parser.error(f"there is no scenario {unknown[0]}; --help lists them")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"not on the PATH: {', '.join(missing)}")
    if not options.isolated:
        return isolated()
    if os.getpid() != 1:
        parser.error("--isolated is for the script's own use")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # runs would inherit a shell's "ignore"
    names = [name for pattern in options.scenarios for name in fnmatch.filter(SCENARIOS, pattern)]
    return try_all(list(dict.fromkeys(names)), options.logs)


if __name__ == "__main__":
    sys.exit(main())
