"""config → cells → dask tasks → netCDF → figures and tables.

A user's Snakefile may include this one. The two then share their variables, so ours start with _gpexp.
Every output is an `update`, or Snakemake would delete it before its job, with its mode or its link.
"""

from gpexp.pipeline import run as _gpexp_run

_gpexp = _gpexp_run.Run.of(workflow)


rule:
    """Every study that names no target of its own."""
    name:
        _gpexp.rule("all")
    input:
        _gpexp.plan.outputs(),


include: "workflow/rules/cells.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/series.smk"
include: "workflow/rules/report.smk"
