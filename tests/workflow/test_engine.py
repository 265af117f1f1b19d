"""What the pipeline uses of Snakemake's internals. After an upgrade, a failure here names what has moved."""

import re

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
    print("SEEN", engine.jobs(), engine.has_own_runtime("one"), any(Path(".snakemake/locks").iterdir()))
"""


def test_every_internal_is_where_the_engine_looks_for_it(tmp_path):
    source = ENGINE.read_text()
    names = set(re.findall(r"\b_?workflow\.([\w.]*\w)", source))
    names |= set(re.findall(r"(?<![\w.])((?:dag|scheduler)\.[\w.]*\w)", source))
    assert {"scheduler.job_rate_limiter", "dag.needrun_jobs", "scheduler._executor.run_job"} <= names
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(names=sorted(names)))
    options = ("--cores", 1, "--scheduler", "greedy", "--set-resources", "one:runtime=5")
    status, output = command(*options, module="snakemake", cwd=tmp_path)
    assert not re.findall("MOVED: .*", output)
    assert status == 0, output
    assert (
        "SEEN [Job(rule='one', outputs=['made'], log='log', is_due=True, is_finished=False)] True True"
        in output
    )


def test_no_other_module_uses_them():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow/rules/*.smk"), ROOT / "Snakefile"]
    use = re.compile(r"""(import|from) snakemake|\b_?workflow\.\w|["']\.snakemake""")
    assert [file for file in files if use.search(file.read_text())] == [ENGINE]
