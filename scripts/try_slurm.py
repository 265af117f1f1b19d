"""Both Slurm routes on a real Slurm of a controller and three nodes, against a local run.

    apt-get install slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2
    .venv/bin/python scripts/try_slurm.py [SCENARIO ...]     # as root

Each scenario gets a cluster in namespaces of its own, which have no way to any other network, with its files
in memory. It is the first process there, so however it ends, the kernel removes all that it has made.
"""

import argparse
import fnmatch
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from slurm_trial import executor, jobqueue
from slurm_trial.hosts import TOP, TrialError, call
from slurm_trial.runs import Run, run_locally
from slurm_trial.slurm import Cluster

# The two routes take turns, and each lists its longest first.
SCENARIOS = {
    f"{scenario.__module__.rpartition('.')[2]}.{scenario.__name__}": scenario
    for pair in itertools.zip_longest(executor.SCENARIOS, jobqueue.SCENARIOS)
    for scenario in filter(None, pair)
}
FOLDER = """a user's "$x" `y` %j"""  # every run's, and text to every shell on the way
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd", "ip", "unshare", "setpriv")


def isolated(name: str, reference: str, logs: Path | None) -> bool:
    """This command again, for one scenario, in the namespaces. It dies with this process."""
    spaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    command = ["setpriv", "--pdeathsig=KILL", "unshare", *spaces, sys.executable, __file__, name]
    command += [f"--reference={reference}", *([f"--logs={logs / name}"] if logs else [])]
    start = time.monotonic()
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )
    print(f"{name}: {SCENARIOS[name].__doc__}\n{done.stdout}  {time.monotonic() - start:.0f} s", flush=True)
    return done.returncode == 0


def try_one(name: str, reference: Path, logs: Path | None) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # runs would inherit a shell's "ignore"
    Run.reference = reference
    try:
        scenario = SCENARIOS[name]
        scenario(Cluster(has_accounts=scenario is not executor.forgotten), TOP / FOLDER)
    except TrialError as error:
        print(f"  FAILED: {error}\n" + "".join(log.read_text() for log in TOP.rglob("screen.log")))
        return 1
    finally:
        for log in TOP.rglob("*.log") if logs else ():
            (copy := logs / log.relative_to(TOP)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(log, copy)
    return 0


def try_all(names: list[str], together: int, logs: Path | None) -> int:
    start = time.monotonic()
    print(call("slurmd", "-V").strip(), flush=True)
    with tempfile.TemporaryDirectory() as reference, ThreadPool(together) as pool:
        run_locally(Path(reference))
        passed = pool.map(partial(isolated, reference=reference, logs=logs), names, chunksize=1)
    failed = [name for name, has_passed in zip(names, passed, strict=True) if not has_passed]
    verdict = f"Failed: {', '.join(failed)}" if failed else f"All {len(names)} passed"
    print(f"{verdict}, in {(time.monotonic() - start) / 60:.0f} min.")
    return int(bool(failed))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:20}{scenario.__doc__}" for name, scenario in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", default=["*"], help="names or patterns; by default, all")
    parser.add_argument("--logs", type=Path, help="a folder to copy the daemons' and the runs' logs to")
    parser.add_argument("--together", type=int, default=6, help="clusters at once; they mostly wait")
    parser.add_argument("--reference", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.scenarios if not fnmatch.filter(SCENARIOS, pattern)]:
        parser.error(f"there is no scenario {unknown[0]}; --help lists them")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"not on the PATH: {', '.join(missing)}")
    names = [name for name in SCENARIOS if any(fnmatch.fnmatch(name, word) for word in options.scenarios)]
    if not options.reference:
        return try_all(names, options.together, options.logs)
    if os.getpid() != 1:
        parser.error("--reference is for the script's own use")
    return try_one(*names, options.reference, options.logs)


if __name__ == "__main__":
    sys.exit(main())
