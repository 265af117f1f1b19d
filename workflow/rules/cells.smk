from gpexp.experiments.cells import LEARNING_CURVES, ORTHANT


rule learning_curve_cell:
    """Every draw of one kernel at one noise level, and its bounds."""
    output:
        cell=f"results/cells/{LEARNING_CURVES.pattern}.nc",
    log:
        f"results/logs/cells/{LEARNING_CURVES.pattern}.log",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.experiments.job {log:q} cell {output.cell:q}'


rule orthant_cell:
    """Every trial of one estimator on one problem."""
    output:
        cell=f"results/cells/{ORTHANT.pattern}.nc",
    log:
        f"results/logs/cells/{ORTHANT.pattern}.log",
    conda:
        "../envs/gpexp.yaml"
    shell:
        '"$GPEXP_PYTHON" -m gpexp.experiments.job {log:q} cell {output.cell:q}'
