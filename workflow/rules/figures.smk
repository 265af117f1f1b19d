from gpexp.papers.catalogue import PUBLISHED, PUBLISHED_TABLES
from gpexp.pipeline.planning.plan import STYLE


rule summary:
    """The figure and the table that every study gets."""
    localrule: True
    input:
        study="results/{kind}/{study}.nc",
        origin=RUN.made_from("results/figures/{kind}_{study}.png", RUN.plan.summary_origin),
    output:
        png=report(
            update("results/figures/{kind}_{study}.png"),
            caption="../report/caption.rst",
            category="Every study",
            subcategory="Figures",
        ),
        pdf=update("results/figures/{kind}_{study}.pdf"),
        csv=report(
            update("results/tables/{kind}_{study}.csv"),
            caption="../report/table.rst",
            category="Every study",
            subcategory="Tables",
        ),
    log:
        "results/logs/figures/{kind}_{study}.log",
    params:
        caption=lambda wildcards: KINDS[wildcards.kind].caption,
        style=str(STYLE),
    wildcard_constraints:
        kind="|".join(KINDS),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} summarise {input.study:q} {params.style:q} {output:q}'


rule published_figure:
    """A figure of the two sources, or one that extends them."""
    localrule: True
    input:
        studies=RUN.plan.studies_behind,
        origin=RUN.made_from("results/figures/{name}.png", RUN.plan.figure_origin),
    output:
        png=report(update("results/figures/{name}.png"), caption="../report/caption.rst", category="Published figures"),
        pdf=update("results/figures/{name}.pdf"),
    log:
        "results/logs/figures/{name}.log",
    params:
        caption=lambda wildcards: PUBLISHED[wildcards.name].caption,
        style=str(STYLE),
    wildcard_constraints:
        name="|".join(PUBLISHED),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} draw {wildcards.name:q} {output:q} {params.style:q} {input.studies:q}'


rule published_table:
    localrule: True
    input:
        studies=RUN.plan.studies_behind,
        origin=RUN.made_from("results/tables/{name}.csv", RUN.plan.table_origin),
    output:
        csv=report(update("results/tables/{name}.csv"), caption="../report/caption.rst", category="Published tables"),
    log:
        "results/logs/tables/{name}.log",
    params:
        caption=lambda wildcards: PUBLISHED_TABLES[wildcards.name].caption,
    wildcard_constraints:
        name="|".join(PUBLISHED_TABLES),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} tabulate {wildcards.name:q} {output:q} {input.studies:q}'
