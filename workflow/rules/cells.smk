from gpexp.pipeline.planning.cells import pattern as _gpexp_pattern
from gpexp.studies.experiment import SECTIONS as _gpexp_sections

for _gpexp_section in _gpexp_sections:

    rule:
        """Every repeat at one point of a grid."""
        name:
            f"{_gpexp_section}_cell"
        output:
            cell=update(f"results/cells/{_gpexp_pattern(_gpexp_section)}.nc"),
        log:
            f"results/logs/cells/{_gpexp_pattern(_gpexp_section)}.log",
        wildcard_constraints:
            cell="[^/]+",
        group:
            _gpexp.need(_gpexp_section, "group")
        threads: _gpexp.need(_gpexp_section, "threads")
        resources:
            mem_mb=_gpexp.need(_gpexp_section, "mem_mb"),
            runtime=_gpexp.need(_gpexp_section, "runtime"),
            turn=1,
        conda:
            "../envs/gpexp.yaml"
        shell:
            '"$GPEXP_PYTHON" -P -m gpexp.pipeline.execution.job {log:q} cell {output.cell:q} {threads}'
