import os

import pytest

# It files each job under its number, and starts none.
SUBMIT = """
cd "$QUEUE"
if [ $# = 0 ]; then cat; else cat "${@: -1}"; fi > script
if [ -e forbidden ] && { echo "$@"; cat script; } | grep -qEf forbidden; then cat refusal >&2; exit 1; fi
if [ "$1" = --test-only ]; then exit 0; fi
n=$(( $(ls | grep -c 'sh$') + 1 ))
echo "$@" > $n.arguments
printf %s "$DASK_INTERNAL_INHERIT_CONFIG" > $n.variable
mv script $n.sh
echo "Welcome to Hall 3"
case $0 in *sbatch) echo "Submitted batch job $n";; *qsub) echo $n;; *) echo "Job <$n> is submitted";; esac
"""
CANCEL = 'for word; do touch "$QUEUE/$word.cancelled"; done'
# A job runs, unless its file says otherwise.
LIST = 'cd "$QUEUE"; for n in $(ls | sed -n "s/.sh$//p"); do echo "$n|$(cat $n.status || echo RUNNING)"; done'


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a command on the PATH."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(**commands):
        for name, text in commands.items():
            (folder / name).write_text(f"#!/bin/bash\n{text}\n")
            (folder / name).chmod(0o755)

    return write


@pytest.fixture
def queue(tmp_path, monkeypatch, stand_in):
    """The folder of commands that stand in for every batch system."""
    for name in ("queue", "home", "work", "gpexp-scratch"):
        (tmp_path / name).mkdir()
    stand_in(**dict.fromkeys(("sbatch", "qsub", "bsub"), SUBMIT), squeue=LIST, sacct="exit 1")
    stand_in(**dict.fromkeys(("scancel", "qdel", "bkill"), CANCEL))
    monkeypatch.setenv("QUEUE", str(tmp_path / "queue"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SBATCH_EXPORT", raising=False)
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "queue"
