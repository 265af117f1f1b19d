report: "../report/opening.rst"


rule:
    """Each claim of the two sources, judged on the studies that have been run."""
    name:
        _gpexp.rule("claims")
    localrule: True
    input:
        studies=_gpexp.claim_studies,
        origin=_gpexp.made_from("results/tables/claims.csv", _gpexp.claims_origin),
    output:
        csv=report(update("results/tables/claims.csv"), caption="../report/caption.rst", category="Published tables"),
        html=update("results/report/claims.html"),
    log:
        "results/logs/tables/claims.log",
    params:
        caption="Each claim of the two sources, the measured figure with its 95% margin, and the verdict.",
        targets=str(_gpexp_plan.TARGETS),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} judge_claims {output:q} {params.targets:q} {input.studies:q}'


rule:
    """What `gpexp report` shows."""
    name:
        _gpexp.rule("reported")
    input:
        _gpexp.plan.reported,
