rule gather:
    """One labelled dataset from the cells of a study."""
    localrule: True
    input:
        recipe="results/recipes/{kind}/{study}.json",
        cells=RUN.plan.cells_of,
    output:
        study="results/{kind}/{study}.nc",
    log:
        "results/logs/{kind}/{study}.log",
    wildcard_constraints:
        kind="|".join(KINDS),
        study="[^/]+",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} gather {input.recipe:q} {output.study:q}'


for target in RUN.plan.targets:

    rule:
        name:
            target
        input:
            RUN.plan.outputs(target),
