"""Slurm on those hosts, with accounts, and with time and memory limits that it enforces."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from slurm_trial import hosts
from slurm_trial.hosts import NODES, TOP, call, wait_for

HOME = TOP / "slurm"
_MUNGE, _DATABASE = HOME / "munge.socket", HOME / "database.socket"
# The first lets a job overrun, so that a busy machine does not decide a scenario that is not about time.
_PARTITIONS = {"all": "Default=YES OverTimeLimit=30", "brief": "MaxTime=20", "minute": "QOS=minute"}
_SETTINGS = f"""
ClusterName=trial
SlurmctldHost=head
AuthInfo=socket={_MUNGE}
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool-%n
SlurmctldPidFile={HOME}/slurmctld.pid
SlurmdPidFile={HOME}/%n.pid
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=head
AccountingStorageEnforce=limits
AccountingStoragePass={_MUNGE}
ProctrackType=proctrack/linuxproc
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=2
JobAcctGatherParams=OverMemoryKill
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory,CR_LLN
SlurmdParameters=config_overrides
MessageTimeout=30
SlurmdTimeout=60
KillWait=10
ReturnToService=2
MinJobAge=86400
NodeName={",".join(NODES)} CPUs=2 RealMemory=6000
""" + "".join(f"PartitionName={name} Nodes=ALL {more}\n" for name, more in _PARTITIONS.items())
_ACCOUNTING = f"""
DbdHost=head
AuthInfo=socket={_MUNGE}
PidFile={HOME}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


class Job(NamedTuple):
    number: str
    state: str
    node: str
    cores: str
    memory: str
    time: str

    def __str__(self) -> str:
        return f"{self.state} on {self.node or 'no node'} ({self.cores} CPUs, {self.memory}, {self.time})"


def jobs(*options: str) -> list[Job]:
    """Those that wait or run, unless the options say otherwise."""
    lines = call("squeue", "--noheader", "--sort=i", "--format=%i|%T|%N|%C|%m|%l", *options).splitlines()
    return [Job(*line.split("|")) for line in lines]


def _answer(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def _start(name: str, *command: str) -> subprocess.Popen[bytes]:
    with (HOME / f"{name}.log").open("a") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, cwd="/", start_new_session=True)


class Cluster:
    def __init__(self) -> None:
        hosts.set_up()
        HOME.mkdir()
        (HOME / "slurm.conf").write_text(_SETTINGS)
        (HOME / "slurmdbd.conf").write_text(_ACCOUNTING)
        (HOME / "slurmdbd.conf").chmod(0o600)
        (HOME / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # 2 wants systemd; neither is used
        (HOME / "munge.key").write_bytes(os.urandom(128))
        call("mount", "--bind", HOME, "/etc/slurm")
        files = [f"--{name}-file={HOME}/munge.{name}" for name in ("key", "pid", "log", "seed")]
        _start("munged", "munged", "-F", "-f", f"--socket={_MUNGE}", *files)
        (HOME / "database").mkdir()
        options = ["--user=root", "--skip-grant-tables", "--bind-address=127.0.0.1"]
        places = [f"--datadir={HOME}/database", f"--socket={_DATABASE}"]
        _start("mariadbd", "mariadbd", "--no-defaults", *options, *places)
        wait_for(lambda: _MUNGE.exists() and _DATABASE.exists(), "munge and the database", 120)
        _start("slurmdbd", "slurmdbd", "-D")
        wait_for(lambda: _answer("sacctmgr", "-n", "list", "account"), "slurmdbd", 120)
        call("sacctmgr", "-i", "add", "cluster", "trial")
        call("sacctmgr", "-i", "add", "qos", "minute", "MaxWall=1")
        _start("slurmctld", "slurmctld", "-D")
        self._nodes: dict[str, subprocess.Popen[bytes]] = {}
        self.restore()
        # With this database, Slurm 22.05 reads root's own limits as 0. A new account has none.
        call("sacctmgr", "-i", "add", "account", "science")
        call("sacctmgr", "-i", "add", "user", "root", "account=science")
        os.environ["SBATCH_ACCOUNT"] = "science"
        wait_for(lambda: _answer("sbatch", "--wait", "-o/dev/null", "--wrap=true"), "a first job", 60)

    def restore(self) -> None:
        """Every node is up and idle, and the queue is empty."""
        wait_for(lambda: _answer("sinfo"), "slurmctld", 120)
        call("scancel", "--user=root")
        for node in set(NODES) - set(self._nodes):
            hosts.plug(node, is_in=True)
            self._nodes[node] = _start(node, *hosts.on_node(node, "slurmd", "-D", "-b"))
        wait_for(lambda: _answer("sinfo", "-h", "-o", "%T").split() == ["idle"], "idle nodes", 300)

    def lose(self, node: str) -> None:
        """As in a power cut: its cable goes first, so that no connection is closed in good order."""
        hosts.plug(node, is_in=False)
        process = self._nodes.pop(node)
        process.kill()
        process.wait()

    def occupy(self, *nodes: str) -> None:
        """By somebody else's work."""
        for node in nodes:
            call("sbatch", "--job-name=other", "--exclusive", "-w", node, "-o/dev/null", "--wrap=sleep 1h")
        wait_for(lambda: len(jobs("--name=other", "--states=running")) == len(nodes), "the other jobs")

    def vacate(self) -> None:
        call("scancel", "--name=other")
