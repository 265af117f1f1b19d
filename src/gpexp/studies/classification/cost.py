"""What one fold costs."""

from gpexp.studies.common.dataset_axis import cost_of_fits
from gpexp.studies.common.datasets import of_cell
from gpexp.studies.kind import Cost, Values


def cost(cell: Values) -> Cost:
    """In a study with `sizes`, the fit takes only the cell's `n` rows."""
    return cost_of_fits({"data": tuple(part[: cell.get("n")] for part in of_cell(cell))}, 10)
