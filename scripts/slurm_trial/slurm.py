"""Slurm on those hosts, with preemption, and with time and memory limits that it enforces."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from slurm_trial import hosts
from slurm_trial.hosts import NODES, TOP, call, wait_for

HOME = TOP / "slurm"
_MUNGE, _DATABASE = HOME / "munge.socket", HOME / "database.socket"
# The first lets a job overrun, so that a busy machine does not decide a scenario that is not about time.
_PARTITIONS = {"all": "Default=YES OverTimeLimit=30", "brief": "MaxTime=20", "urgent": "PriorityTier=9"}
_WITH_ACCOUNTS = f"""
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=head
AccountingStorageEnforce=limits
AccountingStoragePass={_MUNGE}
PartitionName=minute Nodes=ALL QOS=minute
PartitionName=whole Nodes=ALL QOS=two OverTimeLimit=30
"""
_SITE_RULES = """
function slurm_job_submit(job)
    if job.partition == "whole" and job.min_mem_per_node ~= nil then
        slurm.log_user("jobs get whole nodes here: do not give --mem")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
_SETTINGS = f"""
ClusterName=trial
SlurmctldHost=head
AuthInfo=socket={_MUNGE}
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool-%n
SlurmctldPidFile={HOME}/slurmctld.pid
SlurmdPidFile={HOME}/%n.pid
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobSubmitPlugins=lua
SchedulerParameters=sched_interval=5,bf_interval=5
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
NodeName={",".join(NODES)} CPUs=2 RealMemory=6000
PartitionName=empty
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
    lines = call(
        "squeue", "--noheader", "--array", "--sort=i", "--format=%i|%T|%N|%C|%m|%l", *options
    ).splitlines()
    return [Job(*line.split("|")) for line in lines]


def _answer(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def _start(name: str, *command: str) -> subprocess.Popen[bytes]:
    with (HOME / f"{name}.log").open("a") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, cwd="/", start_new_session=True)


def _keep_accounts() -> None:
    (HOME / "database").mkdir()
    options = ["--user=root", "--skip-grant-tables", "--bind-address=127.0.0.1"]
    places = [f"--datadir={HOME}/database", f"--socket={_DATABASE}"]
    _start("mariadbd", "mariadbd", "--no-defaults", *options, *places)
    wait_for(_DATABASE.exists, "the database", 120)
    _start("slurmdbd", "slurmdbd", "-D")
    wait_for(lambda: _answer("sacctmgr", "-n", "list", "account"), "slurmdbd", 120)
    call("sacctmgr", "-i", "add", "cluster", "trial")
    call("sacctmgr", "-i", "add", "qos", "minute", "MaxWall=1")
    call("sacctmgr", "-i", "add", "qos", "two", "MaxSubmitJobsPerUser=2")


class Cluster:
    def __init__(self, *, has_accounts: bool) -> None:
        hosts.set_up()
        HOME.mkdir()
        (HOME / "slurm.conf").write_text(_SETTINGS + _WITH_ACCOUNTS * has_accounts)
        (HOME / "job_submit.lua").write_text(_SITE_RULES)
        (HOME / "slurmdbd.conf").write_text(_ACCOUNTING)
        (HOME / "slurmdbd.conf").chmod(0o600)
        (HOME / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # 2 wants systemd; neither is used
        (HOME / "munge.key").write_bytes(os.urandom(128))
        call("mount", "--bind", HOME, "/etc/slurm")
        files = [f"--{name}-file={HOME}/munge.{name}" for name in ("key", "pid", "log", "seed")]
        _start("munged", "munged", "-F", "-f", f"--socket={_MUNGE}", *files)
        wait_for(_MUNGE.exists, "munge", 120)
        if has_accounts:
            _keep_accounts()
        _start("slurmctld", "slurmctld", "-D")
        wait_for(lambda: _answer("sinfo"), "slurmctld", 120)
        self._nodes = {node: _start(node, *hosts.on_node(node, "slurmd", "-D", "-b")) for node in NODES}
        wait_for(lambda: _answer("sinfo", "-h", "-o", "%T").split() == ["idle"], "idle nodes", 300)
        if (
            has_accounts
        ):  # with this database, Slurm 22.05 reads root's own limits as 0; a new account has none
            call("sacctmgr", "-i", "add", "account", "science")
            call("sacctmgr", "-i", "add", "user", "root", "account=science")
            os.environ["SBATCH_ACCOUNT"] = "science"
        wait_for(
            lambda: _answer("sbatch", "--hold", "--job-name=gpexp", "--wrap=true"), "a bystander's job", 60
        )

    def lose(self, node: str) -> None:
        """As in a power cut: its cable goes first, so that no connection is closed in good order."""
        hosts.unplug(node)
        process = self._nodes.pop(node)
        process.kill()
        process.wait()

    def occupy(self, *nodes: str) -> None:
        """By somebody else's work."""
        for node in nodes:
            call("sbatch", "--job-name=other", "--exclusive", "-w", node, "-o/dev/null", "--wrap=sleep 1h")
        wait_for(lambda: len(jobs("--name=other", "--states=running")) == len(nodes), "the other jobs")

    def preempt(self, node: str) -> None:
        call(
            "sbatch",
            "--job-name=other",
            "-p",
            "urgent",
            "--exclusive",
            "-w",
            node,
            "-o/dev/null",
            "--wrap=true",
        )

    def vacate(self) -> None:
        call("scancel", "--name=other")
