"""The forms are those of sbatch(1), OpenPBS's Duration, sge_types(5) and LSF's `bsub -W`."""

import numpy as np
import pytest

from gpexp.pipeline.batch.growth import Request
from gpexp.pipeline.config import walltime
from gpexp.pipeline.config.dask_settings import DaskSettings


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", {"slurm": 5400, "pbs": 90, "sge": 90, "lsf": 5400}),
        ("2:30", {"slurm": 150, "pbs": 150, "lsf": 9000}),
        *(
            (text, dict.fromkeys(("slurm", "pbs", "sge", "lsf"), seconds))
            for text, seconds in {"1:2:3": 3723, "1-2": 93600, "1-2:3": 93780, "1:2:3:4": 93784}.items()
        ),
    ],
)
def test_a_time_means_what_its_system_says(text, seconds):
    assert {system: walltime.seconds(system, text) for system in seconds} == seconds


@pytest.mark.parametrize("system", ["slurm", "pbs", "sge", "lsf"])
def test_what_is_written_is_never_less_than_what_was_asked(system):
    for seconds in np.random.default_rng(0).integers(1, 10**6, 50).tolist():
        excess = walltime.seconds(system, walltime.text(system, seconds)) - seconds
        assert 0 <= excess < (60 if system == "lsf" else 1)


@pytest.mark.parametrize(("system", "text"), [("sge", "2:30"), ("slurm", "1-1:2:3:4")])
def test_a_form_that_the_system_lacks_is_refused_when_jobs_are_asked_for(system, text):
    """The config itself still opens, for a dry run or a report."""
    queue = {"system": system, "interface": "lo", "jobs": 1, "cores": 1, "memory": "1GB", "walltime": text}
    settings = DaskSettings("local", 60, jobqueue=queue).checked()
    with pytest.raises(ValueError, match=f"dask.jobqueue.walltime: {text} is no time to {system}"):
        Request.of(settings.jobqueue)
