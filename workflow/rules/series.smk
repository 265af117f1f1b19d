rule:
    """The coefficients of the series estimator, and its errors on families that it was not trained on."""
    name:
        _gpexp.rule("train_series")
    localrule: True
    input:
        origin=_gpexp.made_from("results/series/series.json", _gpexp.plan.series_origin),
    output:
        coefficients=update("results/series/series.json"),
        table=update("results/tables/series.csv"),
    log:
        "results/logs/series.log",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} train_series {output:q}'
