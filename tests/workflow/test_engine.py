"""What the pipeline uses of Snakemake's internals. After an upgrade, a failure here names what has moved."""

import inspect
import re
from importlib import import_module

import pytest
from support import ROOT, command

ENGINE = ROOT / "src/gpexp/pipeline/engine.py"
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


def test_every_internal_is_where_the_engine_looks_for_it(tmp_path):
    source = ENGINE.read_text()
    names = set(re.findall(r"\b_?workflow\.([\w.]*\w)", source))
    names |= set(re.findall(r"(?<![\w.])((?:dag|scheduler)\.[\w.]*\w)", source))
    assert {"scheduler.job_rate_limiter", "dag.needrun_jobs", "scheduler._executor"} <= names
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(names=sorted(names)))
    options = ("--cores", 1, "--scheduler", "greedy", "--set-resources", "one:runtime=5")
    status, output = command(*options, module="snakemake", cwd=tmp_path)
    assert not re.findall("MOVED: .*", output)
    assert status == 0, output
    assert "SEEN ['one'] True True" in output


def test_the_search_for_pipes_is_still_the_one_that_is_skipped():
    assert "self.is_pipe_or_service_input(" in inspect.getsource(import_module("snakemake.jobs").Job.prepare)


def test_and_so_is_every_internal_of_the_slurm_plugin():
    plugin = pytest.importorskip("snakemake_executor_plugin_slurm")
    source = ENGINE.read_text()
    classes = "".join(
        inspect.getsource(cls) for cls in plugin.Executor.__mro__ if "snakemake" in cls.__module__
    )
    names = set(re.findall(r"executor\.(\w+)", source))
    assert {"run_uuid", "_failed_nodes", "cancel"} <= names
    assert not [name for name in names if not re.search(rf"(def |self\.){name}\b", classes)]
    assert not [name for name in re.findall(r"\bplugin\.(\w+)", source) if not hasattr(plugin, name)]
    assert {"requeue", "no_requeue"} <= plugin.ExecutorSettings.__dataclass_fields__.keys()


def test_no_other_module_uses_them():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow/rules/*.smk"), ROOT / "Snakefile"]
    use = re.compile(r"""(import|from) snakemake|\b_?workflow\.\w|["']\.snakemake""")
    assert [file for file in files if use.search(file.read_text())] == [ENGINE]
