rule train_series:
    """The coefficients of the series estimator, and its errors on families that it was not trained on."""
    localrule: True
    input:
        code="results/recipes/series.json",
    output:
        coefficients="results/series/series.json",
        table="results/tables/series.csv",
    log:
        "results/logs/series.log",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} train_series {output:q}'
