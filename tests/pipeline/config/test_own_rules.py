"""Which config a user's Snakefile means, and which of its keys are theirs."""

from pathlib import Path

import pytest

from gpexp.pipeline.config import loading, own_rules

STUDY = "learning_curves: {a: {kernel: rbf, noise_variance: 1, n: 3}}\n"


def test_their_keys_may_stand_beside_ours_but_no_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("workflow").mkdir()
    Path("Snakefile").write_text("# include: gpexp.SNAKEFILE")
    snakefile = (
        'configfile: "fonts.yaml"\nconfigfile: "paper.yaml"\ninclude: gpexp.SNAKEFILE\ninclude: "more.smk"'
    )
    Path("workflow/Snakefile").write_text(snakefile)
    Path("workflow/more.smk").write_text('include: "Snakefile"\nDPI = config.get("dpi", 72)')
    Path("fonts.yaml").write_text("family: serif")
    Path("paper.yaml").write_text(f"{STUDY}dpi: 300")
    assert own_rules.found() == Path("workflow/Snakefile")
    files = loading.default_files(own_rules.found())
    assert files == [Path("paper.yaml")]
    assert loading.load(files).studies
    with pytest.raises(ValueError, match="did you mean 'orthant'"):
        loading.load(files, {"orthnat": {}})
