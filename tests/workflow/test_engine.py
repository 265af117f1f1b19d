"""What the pipeline uses of Snakemake's internals. After an upgrade, a failure here names the change."""

import inspect
import re
from importlib import import_module
from operator import attrgetter

import pytest
from support import ROOT, command

ENGINE = ROOT / "src/gpexp/pipeline/engine.py"
EXECUTOR = ROOT / "src/gpexp/pipeline/batch/executor.py"  # a plugin, on the public interface for those
SNAKEFILE = """
from operator import attrgetter
from pathlib import Path
from gpexp.pipeline.engine import Engine

rule one:
    output: "made"
    log: "log"
    shell: "touch made"

onstart:
    for name in {names}:
        try:
            attrgetter(name)(workflow)
        except AttributeError:
            print("MOVED: workflow." + name)
    engine = Engine(workflow)
    print("SEEN", engine.own_jobs(), engine.has_own_runtime("one"), any(Path(".snakemake/locks").iterdir()))
"""


@pytest.mark.slow
def test_every_internal_is_where_the_engine_looks_for_it(tmp_path):
    source = ENGINE.read_text()
    names = set(re.findall(r"\b_?workflow\.([\w.]*\w)", source)) | set(re.findall(r'"(_on\w+)"', source))
    names |= set(re.findall(r"(?<![\w.])((?:dag|persistence)\.[\w.]*\w)", source))
    assert {"_prepare_dag", "_onerror", "dag.needrun_jobs", "persistence.incomplete"} <= names
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(names=sorted(names)))
    options = ("--cores", 1, "--scheduler", "greedy", "--set-resources", "one:runtime=5")
    status, output = command(*options, module="snakemake", cwd=tmp_path)
    assert not re.findall("MOVED: .*", output)
    assert status == 0, output
    assert "SEEN ['one'] True True" in output


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("workflow.Workflow.execute", "self._prepare_dag("),
        ("workflow.Workflow.onstart", "self._onstart = func"),
        ("workflow.Workflow.delete_output", "self.dag.clean("),
        ("jobs.Job.prepare", "persistence.backup_output(Path(f))"),
        ("jobs.Job.postprocess", "if self.dag.workflow.persistence.restore_output(Path(f))"),
        ("dag.DAG.incomplete_files", "await self.workflow.persistence.incomplete(job)"),
        ("jobs.Job.prepare", "self.is_pipe_or_service_input("),
        ("jobs.Job.is_pipe_or_service_input", "for dep, files in self.dag.dependencies[self].items()"),
        ("cli.get_argument_parser", 'default="100/1s"'),
        ("scheduling.job_scheduler.JobScheduler.schedule", "reevalutation(self.job_rate_limiter.timespan)"),
    ],
)
def test_snakemake_still_does_what_is_worked_around(place, words):
    import_module("snakemake.cli")
    assert words in inspect.getsource(attrgetter(place)(import_module("snakemake")))


def test_no_other_module_uses_them():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow/rules/*.smk"), ROOT / "Snakefile"]
    use = re.compile(r"""(import|from) snakemake|\b_?workflow\.\w|["']\.snakemake/""")
    assert {file for file in files if use.search(file.read_text())} == {ENGINE, EXECUTOR}
    assert set(re.findall(r"workflow\.(\w+)", EXECUTOR.read_text())) == {"executor_settings"}
