from gpexp.plots.catalogue import PUBLISHED


rule summary:
    """The figure and the table that every study gets."""
    input:
        study="results/{kind}/{study}.nc",
        code="results/recipes/plots.json",
    output:
        png="results/figures/{kind}_{study}.png",
        pdf="results/figures/{kind}_{study}.pdf",
        csv="results/tables/{kind}_{study}.csv",
    log:
        "results/logs/figures/{kind}_{study}.log",
    wildcard_constraints:
        kind="learning_curves|orthant",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.experiments.job {log:q} summarise {input.study:q} {output:q}'


rule published_figure:
    """A figure of the two sources, or one that extends them."""
    input:
        study=RUN.plan.study_behind,
        code="results/recipes/plots.json",
    output:
        png="results/figures/{figure}.png",
        pdf="results/figures/{figure}.pdf",
    log:
        "results/logs/figures/{figure}.log",
    wildcard_constraints:
        figure="|".join(PUBLISHED),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.experiments.job {log:q} draw {wildcards.figure:q} {input.study:q} {output:q}'
