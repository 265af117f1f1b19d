"""The config's `style`."""

import matplotlib.image
import pytest
from support import ROOT, cells, failure, run, write_config

import gpexp
from gpexp.pipeline.config import loading
from gpexp.plots.files import save_figure

STUDY = {"learning_curves": {"one": {"kernel": "rbf", "noise_variance": 1, "n": 3, "draws": 2}}}


def corner(png):
    return tuple(matplotlib.image.imread(png)[0, 0, :3])


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "neither a file nor a style .* did you mean 'ggplot'"),
        (b"font.size: 9\nfont.sise: 9", "Bad key font.sise .* line 2"),
        (b"font.size: big", "Bad value .* line 1"),
        (b"font.size 9", "Missing colon"),
        (b"\xef\xbb\xbffont.size: 9", "byte-order mark"),
        (b"\x89PNG\xff", "not UTF-8"),
    ],
)
def test_a_wrong_style_is_refused(contents, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if contents:
        (tmp_path / "gplot").write_bytes(contents)
    with pytest.raises(ValueError, match=f"^style: .*{words}") as caught:
        loading.check(STUDY | {"style": "gplot"})
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("saved", ["{}\n", "{}\r\n", "# mine\n\n  {}  # red"])
def test_styles_are_laid_over_each_other(saved, tmp_path):
    (file := tmp_path / "my $tyle").write_text(saved.format("savefig.facecolor: red"), encoding="utf-8")
    styles = loading.check(STUDY | {"style": ["dark_background", str(file)]}).style
    curve = gpexp.open_results(ROOT / "tests/data/format1/curve.nc")
    save_figure(lambda: gpexp.plot(curve), tmp_path / "a.png", styles=styles)
    assert corner(tmp_path / "a.png") == (1, 0, 0)


@pytest.mark.slow
def test_editing_the_file_redraws_and_computes_nothing(tmp_path):
    write_config(tmp_path, f"style: paper.mplstyle\nlearning_curves: {STUDY['learning_curves']}")
    assert "paper.mplstyle" in failure(tmp_path)
    assert not cells(tmp_path)

    study, figure = (
        tmp_path / "results/learning_curves/one.nc",
        tmp_path / "results/figures/learning_curves_one",
    )
    seen = []
    for name, rgb in (("red", (1, 0, 0)), ("blue", (0, 0, 1))):
        (tmp_path / "paper.mplstyle").write_text(f"figure.facecolor: {name}")
        run(tmp_path)
        assert corner(figure.with_suffix(".png")) == rgb
        seen.append((cells(tmp_path), study.stat().st_ino, figure.with_suffix(".pdf").read_bytes()))
    assert seen[0][:2] == seen[1][:2]
    assert seen[0][2] != seen[1][2]
