"""config → cells → dask tasks → netCDF → figures and tables.

Every output is an `update`, or Snakemake would delete it before its job, with its mode or its link.
"""

from gpexp.pipeline.run import Run

RUN = Run.of(workflow)


rule all:
    """Every study that names no target of its own."""
    input:
        RUN.plan.outputs(),


include: "workflow/rules/cells.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/series.smk"
include: "workflow/rules/report.smk"


onstart:
    RUN.start()


onsuccess:
    RUN.stop()


onerror:
    RUN.stop()
