from gpexp.pipeline.planning.cells import pattern
from gpexp.studies.registry import KINDS

for kind in KINDS.values():

    rule:
        """Every draw, trial or fold at one point of a grid."""
        name:
            f"{kind.name}_cell"
        output:
            cell=update(f"results/cells/{pattern(kind)}.nc"),
        log:
            f"results/logs/cells/{pattern(kind)}.log",
        group:
            RUN.need(kind, "group")
        threads: RUN.need(kind, "threads")
        resources:
            mem_mb=RUN.need(kind, "mem_mb"),
            runtime=RUN.need(kind, "runtime"),
            turn=1,
        conda:
            "../envs/gpexp.yaml"
        shell:
            '"$GPEXP_PYTHON" -m gpexp.pipeline.execution.job {log:q} cell {output.cell:q} {threads}'
