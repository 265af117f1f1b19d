rule train_series:
    """The coefficients of the series estimator, and its errors on families that it was not trained on."""
    localrule: True
    input:
        origin=RUN.made_from("results/series/series.json", RUN.plan.series_origin),
    output:
        coefficients=update("results/series/series.json"),
        table=update("results/tables/series.csv"),
    log:
        "results/logs/series.log",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} train_series {output:q}'
