from gpexp.pipeline.planning.plan import TARGETS


report: "../report/opening.rst"


rule claims:
    """Each claim of the two sources, judged on the studies that have been run."""
    localrule: True
    input:
        studies=RUN.claim_studies,
        origin=RUN.made_from("results/tables/claims.csv", RUN.claims_origin),
    output:
        csv=report(update("results/tables/claims.csv"), caption="../report/caption.rst", category="Published tables"),
        html=update("results/report/claims.html"),
    log:
        "results/logs/tables/claims.log",
    params:
        caption="Each claim of the two sources, the measured figure with its 95% margin, and the verdict.",
        targets=str(TARGETS),
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} judge_claims {output:q} {params.targets:q} {input.studies:q}'


rule reported:
    """What `gpexp report` shows."""
    input:
        RUN.plan.reported,
