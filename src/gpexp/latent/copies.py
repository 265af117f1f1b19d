"""Whether equal rows are copies of one case, which must be held out together, or separate trials."""

import numpy as np

from gpexp.checks import Indices


def cases_of(groups: Indices, labels: Indices) -> Indices:
    """A number for each row, from 0 in the order of appearance, which its copies share.

    `groups` numbers the equal rows. Copies agree in their labels, so if most groups do not, there are none.
    """
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    if 2 * len(np.unique(places[labels != labels[first][places]])) > len(first):
        return np.arange(len(groups))
    return np.unique(first[places], return_inverse=True)[1]
