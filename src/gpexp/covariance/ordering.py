"""An order of the variables that keeps the front narrow.

The front at a variable holds the earlier ones that are linked to it or to a later one. Given those, the rest
of the past says nothing more. Its width sets the size of the root, and what a particle must remember.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import cg

from gpexp.checks import Array, Indices

_NARROW = 16  # a mean width that is not worth improving on
_SMOOTHED_ABOVE = 64  # a mean width from which smoothing repays its solves
_HUB_DEGREES = (32, 4)  # times the median
_MOST_HUBS = 4000  # a front that wide is as dear as a dense matrix
_SMOOTHINGS, _SMOOTHING_STEPS = 2, 250  # only the order of the heights counts, so a rough solve will do
_SWEEP_COST = 400  # the width at which fitting the sites costs as much as sampling


def narrow_order(matrix: sparse.csr_array) -> Indices:
    """The cheapest of a few."""
    best, least = np.empty(0, int), np.inf
    for order in _candidates(matrix):
        widths = front_widths(last_links(matrix, order))
        if (cost := float(widths @ (widths + _SWEEP_COST))) < least:
            best, least = order, cost
            if widths.mean() <= _NARROW:
                break
    return best


def last_links(matrix: sparse.csr_array, order: Indices) -> Indices:
    """For each place in the order, the last place that it is linked to. The diagonal must be stored."""
    return np.maximum.reduceat(np.argsort(order)[matrix.indices], matrix.indptr[:-1])[order]


def front_widths(last: Indices) -> Array:
    return np.cumsum(1.0 - np.bincount(last, minlength=len(last)))


def _candidates(matrix: sparse.csr_array) -> Iterator[Indices]:
    """Hubs, such as an intercept that is linked to every location, come first and stay in the front."""
    size, degrees = len(matrix.indptr) - 1, np.diff(matrix.indptr)
    yield np.arange(size)
    links = sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape)
    counts = {int(np.sum(degrees > times * np.median(degrees))) for times in _HUB_DEGREES} | {0}
    by_degree = np.argsort(-degrees, kind="stable")
    for count in sorted(count for count in counts if count <= _MOST_HUBS):
        rest = np.sort(by_degree[count:])
        for order in _sweeps(links[rest][:, rest]):
            yield np.r_[by_degree[:count], rest[order]]


def _sweeps(links: sparse.csr_array) -> Iterator[Indices]:
    """Orders that finish each connected part before they start the next."""
    parts = csgraph.connected_components(links, directed=False)[1]
    order = np.argsort(parts, kind="stable")
    ends = np.cumsum(np.bincount(parts)) - 1
    for _ in range(3):  # breadth first, each time from where the last search ended (Cuthill & McKee 1969)
        order = _search(links, order[ends], parts, csgraph.breadth_first_order)
        yield order
    size = len(order)
    if (
        links.nnz < 4 * size and len(ends) < 1000
    ):  # nearly a tree, whose levels are wide but whose depth is not
        yield _search(links, order[ends], parts, csgraph.depth_first_order)
    if front_widths(last_links(links, order)).mean() > _SMOOTHED_ABOVE:
        # Long links make the levels of a search ragged. Inverse iteration with the graph's Laplacian
        # straightens them, toward the contours of its slowest mode (Barnard, Pothen & Simon 1995).
        laplacian, height = csgraph.laplacian(links).tocsr(), np.argsort(order).astype(float)
        for _ in range(_SMOOTHINGS):
            height -= (np.bincount(parts, height) / np.bincount(parts))[parts]
            height = cg(laplacian, height, rtol=1e-3, maxiter=_SMOOTHING_STEPS)[0]
            yield np.lexsort((height, parts))


def _search(links: sparse.csr_array, starts: Indices, parts: Indices, search: object) -> Indices:
    """All parts at once, from an added variable that leads to the start of each."""
    assert callable(search)
    size, total = len(parts), links.nnz + len(starts)
    rooted = sparse.csr_array(
        (np.ones(total), np.r_[links.indices, starts], np.r_[links.indptr, total]), shape=(size + 1, size + 1)
    )
    order = search(rooted, size, return_predecessors=False)[1:]
    return order[np.argsort(parts[order], kind="stable")].astype(np.int64)
