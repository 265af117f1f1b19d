"""gpexp as a user installs it: in a clean environment, outside the checkout, under a path with spaces."""

import html
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from support import ROOT, command, copy_of_the_source, jobs, run

from gpexp.papers.catalogue import PUBLISHED
from gpexp.pipeline.config import loading
from gpexp.pipeline.planning.plan import Plan

pytestmark = pytest.mark.slow

QUICK = ROOT / "config" / "quick.yaml"


def pip_install(python, *arguments):
    status, output = command("--python", python, "install", "--no-compile", *arguments, module="pip")
    assert status == 0, output


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With the wheel installed, and every rule run by `gpexp init` and `gpexp report`."""
    home = tmp_path_factory.mktemp("my projects")
    assert command("build", "-t", "wheel", "-d", home, module="hatchling", cwd=ROOT)[0] == 0
    assert command("--without-pip", home / "venv", module="venv")[0] == 0
    pip_install(home / "venv/bin/python", next(home.glob("*.whl")), "-c", ROOT / "requirements.lock")

    work = home / "a study"
    subprocess.run([home / "venv/bin/gpexp", "init", work], cwd=home, check=True)
    assert (work / "config/config.yaml").read_text() == (ROOT / "config/config.yaml").read_text()
    shutil.copy(QUICK, work / "config/config.yaml")
    (work / "results/figures").mkdir(parents=True)
    (own := work / "results/figures/figure1.png").write_text("not made by a run")
    status, output = command("report", cwd=work, python=home / "venv/bin/python")
    assert (status, own.read_text()) == (1, "not made by a run"), output
    own.unlink()
    status, output = command("report", cwd=work, python=home / "venv/bin/python")
    assert status == 0, output
    assert str(ROOT) not in output
    return home


def test_the_wheel_runs_every_rule(home):
    work = home / "a study"
    assert all((work / path).stat().st_size for path in Plan(loading.load([QUICK]).studies).outputs())
    for figure in PUBLISHED:
        assert (work / f"results/figures/{figure}.png").read_bytes().startswith(b"\x89PNG")


def test_in_a_browser_the_report_opens_with_the_claims(home, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    alone = shutil.copy(home / "a study/results/report.html", tmp_path)
    flags = (
        "headless disable-gpu no-first-run disable-background-networking disable-component-update dump-dom"
    )
    flags = [f"--{flag}" for flag in flags.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
    page = subprocess.run(
        [browser, *flags, f"file://{alone}"], capture_output=True, text=True, timeout=120
    ).stdout
    shown = html.unescape(re.sub(r"<script.*?</script>", "", page, flags=re.DOTALL))

    claims = pd.read_csv(home / "a study/results/tables/claims.csv")
    assert all(claim in shown for claim in claims.claim)
    assert re.findall(r'class="verdict"[^>]*>([^<]*)', shown) == list(claims.verdict)
    assert "Published figures" in shown
    assert not re.search(r"<(img|link|iframe)[^>]*(src|href)=\"(?!data:)", shown)
    assert all(entry.caption.split()[-1] in page for entry in PUBLISHED.values())


def test_from_a_git_url_it_reruns_nothing_and_computes_what_is_new(home):
    repository, python = copy_of_the_source(home / "a clone"), home / "venv/bin/python"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", repository]
    for step in (["init"], ["add", "."], ["commit", "-m", "The source"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    pip_install(python, "--force-reinstall", "--no-deps", f"git+{repository.as_uri()}")
    assert "vcs_info" in next(home.glob("venv/lib/*/site-packages/gpexp-*/direct_url.json")).read_text()

    work = home / "a study"
    assert "Nothing to be done" in run(work, python=python)
    (work / "config/config.yaml").write_text(
        QUICK.read_text().replace("dimension: [2, 5]", "dimension: [2, 3, 5]")
    )
    assert jobs(run(work, "results/learning_curves/figure2.nc", python=python), "learning_curves_cell") == 1
