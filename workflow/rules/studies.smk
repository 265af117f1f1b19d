rule gather:
    """One labelled dataset from the cells of a study."""
    localrule: True
    input:
        cells=RUN.cells_of,
        origin=RUN.made_from("results/{kind}/{study}.nc", RUN.plan.study_origin),
    output:
        study=update("results/{kind}/{study}.nc"),
    log:
        "results/logs/{kind}/{study}.log",
    params:
        recipe=lambda wildcards: f"results/recipes/{wildcards.kind}/{wildcards.study}.json",
    wildcard_constraints:
        kind="|".join(KINDS),
        study="[^/]+",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} gather {params.recipe:q} {output.study:q}'


for target in RUN.plan.targets:

    rule:
        name:
            target
        input:
            RUN.plan.outputs(target),
