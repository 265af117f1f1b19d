from support import study_of_curves

from gpexp.plots import style
from gpexp.studies.learning_curves import summary


def test_a_study_too_large_for_one_figure_says_what_is_shown():
    figure = summary.plot(study_of_curves([1.0], range(1, 27)))
    assert len(figure.axes) == style.MOST_PANELS
    assert "the first 24 of 26 panels" in figure.get_suptitle()
