from gpexp.pipeline.planning.cells import pattern as _gpexp_pattern
from gpexp.studies.registry import KINDS as _gpexp_kinds

for _gpexp_kind in _gpexp_kinds.values():

    rule:
        """Every draw, trial or fold at one point of a grid."""
        name:
            f"{_gpexp_kind.name}_cell"
        output:
            cell=update(f"results/cells/{_gpexp_pattern(_gpexp_kind)}.nc"),
        log:
            f"results/logs/cells/{_gpexp_pattern(_gpexp_kind)}.log",
        group:
            _gpexp.need(_gpexp_kind, "group")
        threads: _gpexp.need(_gpexp_kind, "threads")
        resources:
            mem_mb=_gpexp.need(_gpexp_kind, "mem_mb"),
            runtime=_gpexp.need(_gpexp_kind, "runtime"),
            turn=1,
        conda:
            "../envs/gpexp.yaml"
        shell:
            '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} cell {output.cell:q} {threads}'
