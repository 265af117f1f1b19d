rule:
    """One labelled dataset from the cells of a study."""
    name:
        _gpexp.rule("gather")
    localrule: True
    input:
        cells=_gpexp.cells_of,
        origin=_gpexp.made_from("results/{kind}/{study}.nc", _gpexp.plan.study_origin),
    output:
        study=update("results/{kind}/{study}.nc"),
    log:
        "results/logs/{kind}/{study}.log",
    params:
        recipe=lambda wildcards: f"results/recipes/{wildcards.kind}/{wildcards.study}.json",
    wildcard_constraints:
        kind="|".join(_gpexp_sections),
        study=_gpexp.names(),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} gather {params.recipe:q} {output.study:q}'


for _gpexp_target in _gpexp.plan.targets:

    rule:
        name:
            _gpexp_target
        input:
            _gpexp.plan.outputs(_gpexp_target),
