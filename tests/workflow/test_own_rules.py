"""`include: gpexp.SNAKEFILE`, beside rules that have our names, hooks of their own, and no logs."""

import json

import pytest
from support import command

pytestmark = pytest.mark.slow

CONFIG = "scale: 2\nlearning_curves: {a: {kernel: rbf, noise_variance: [0.1], n: 3, draws: 2}}\n"
SNAKEFILE = """
import gpexp

configfile: "paper.yaml"
STYLE = TARGETS = "mine"

rule all:
    input: "results/figures/mine.txt", "results/figures/decay.pdf"

include: gpexp.SNAKEFILE

rule summary:
    input: "results/learning_curves/a.nc"
    output: "paper/count.json"
    params: scale=config["scale"]
    shell: "{sys.executable} scripts/count.py {input} {params.scale} > {output}"

rule last_cell:
    input: "paper/count.json"
    output: "results/figures/mine.txt"
    shell: "echo {STYLE} > {output}; test ! -e broken"

rule like_ours:
    input: "paper/count.json"
    output: "results/figures/{name}.pdf"
    shell: "touch {output}"

onstart: shell("touch started")
onsuccess: shell("touch ended")
"""
COUNT = (
    "import sys, near, netCDF4\nprint(netCDF4.Dataset(sys.argv[1])['noise_variance'].size * int(sys.argv[2]))"
)


def test_a_users_rules_follow_their_data_under_both_commands(tmp_path):
    (tmp_path / "scripts").mkdir()
    files = {"paper.yaml": CONFIG, "Snakefile": SNAKEFILE, "scripts/count.py": COUNT, "scripts/near.py": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def count(config, module, *arguments):
        (tmp_path / "paper.yaml").write_text(config)
        status, output = command(*arguments, "--cores", 1, module=module, cwd=tmp_path)
        assert status == 0, output
        return json.loads((tmp_path / "paper/count.json").read_text()), output

    found, output = count(CONFIG, "snakemake")
    assert (found, "Traceback" in output) == (2, False)
    assert (tmp_path / "results/figures/mine.txt").read_text() == "mine\n"
    assert all((tmp_path / name).exists() for name in ("started", "ended"))
    assert not (tmp_path / "results/tables").exists()  # their first rule is the target

    found, output = count(longer := CONFIG.replace("0.1", "0.1, 1"), "gpexp", "run")
    assert found == 4
    assert "Computing 1 of 2 cells" in output
    assert "Running 3 jobs of your own (last_cell, like_ours, summary)." in output
    assert (tmp_path / "results/tables/learning_curves_a.csv").exists()
    assert "Nothing to be done" in count(longer, "snakemake")[1]

    (tmp_path / "broken").touch()
    (tmp_path / "paper.yaml").write_text(longer.replace("scale: 2", "scale: 3"))
    status, output = command("run", cwd=tmp_path)
    assert status
    assert "test ! -e broken" in output
    assert "Traceback" not in output
    assert (tmp_path / "paper/count.json").read_text() == "6\n"
    assert not (tmp_path / "results/figures/mine.txt").exists()
