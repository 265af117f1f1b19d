from gpexp.papers import catalogue as _gpexp_papers
from gpexp.pipeline.planning import plan as _gpexp_plan


rule:
    """The figure and the table that every study gets."""
    name:
        _gpexp.rule("summary")
    localrule: True
    input:
        study="results/{kind}/{study}.nc",
        origin=_gpexp.made_from("results/figures/{kind}_{study}.png", _gpexp.plan.summary_origin),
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
        caption=_gpexp.plan.caption,
        style=str(_gpexp_plan.STYLE),
    wildcard_constraints:
        kind="|".join(_gpexp_sections),
        study=_gpexp.names(),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} summarise {input.study:q} {params.style:q} {output:q}'


rule:
    """A figure of the two sources, or one that extends them."""
    name:
        _gpexp.rule("published_figure")
    localrule: True
    input:
        studies=_gpexp.plan.studies_behind,
        origin=_gpexp.made_from("results/figures/{name}.png", _gpexp.plan.figure_origin),
    output:
        png=report(update("results/figures/{name}.png"), caption="../report/caption.rst", category="Published figures"),
        pdf=update("results/figures/{name}.pdf"),
    log:
        "results/logs/figures/{name}.log",
    params:
        caption=lambda wildcards: _gpexp_papers.PUBLISHED[wildcards.name].caption,
        style=str(_gpexp_plan.STYLE),
    wildcard_constraints:
        name=_gpexp.names(_gpexp_papers.PUBLISHED),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} draw {wildcards.name:q} {output:q} {params.style:q} {input.studies:q}'


rule:
    name:
        _gpexp.rule("published_table")
    localrule: True
    input:
        studies=_gpexp.plan.studies_behind,
        origin=_gpexp.made_from("results/tables/{name}.csv", _gpexp.plan.table_origin),
    output:
        csv=report(update("results/tables/{name}.csv"), caption="../report/caption.rst", category="Published tables"),
    log:
        "results/logs/tables/{name}.log",
    params:
        caption=lambda wildcards: _gpexp_papers.PUBLISHED_TABLES[wildcards.name].caption,
    wildcard_constraints:
        name=_gpexp.names(_gpexp_papers.PUBLISHED_TABLES),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} tabulate {wildcards.name:q} {output:q} {input.studies:q}'
