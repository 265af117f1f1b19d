"""The loop of editing and running: what the commands print, and ordinary accidents on the way."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
import time

import pytest
from support import ROOT, cells, command, copy_of_the_source, failure, write_config

import gpexp

CONFIG = "learning_curves: {one: {kernel: rbf, noise_variance: [0.1, 1], n: 8, draws: 3}}"
STUDY, FIGURE = "results/learning_curves/one.nc", "results/figures/learning_curves_one.png"


def lines(directory, *arguments, **options):
    status, output = command("run", *arguments, cwd=directory, **options)
    assert status == 0, output
    return [line for line in output.splitlines() if "%: " not in line]  # those appear on a slow machine


def state(directory):
    """Every file and folder of the results, with its date and contents."""
    paths = (directory / "results").rglob("*")
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def noises(directory):
    return list(gpexp.open_results(directory / STUDY).noise_variance)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A first run, whose temporary folder has a name too long for a socket."""
    directory = write_config(tmp_path_factory.mktemp("first"), CONFIG)
    (scratch := tmp_path_factory.mktemp("scratch") / ("long" * 40)).mkdir()
    return directory, lines(directory, "--cores", 2, env=os.environ | {"TMPDIR": str(scratch)}), scratch


@pytest.fixture
def work(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "work", ignore=shutil.ignore_patterns(".snakemake"))


def test_a_run_says_what_it_does_and_where_the_results_are_and_logs_the_rest(first):
    directory, (computing, making, closing), scratch = first
    assert computing == "Computing 2 of 2 cells; 0 are reused."
    assert making == "Making 1 study file (one), 1 figure and 1 table."
    assert re.fullmatch(rf"Done in \d+ \w+\. The results are in {re.escape(str(directory))}/results", closing)
    log = (directory / "results/logs/snakemake.log").read_text()
    assert (log.count("Building DAG"), log.count("rule learning_curves_cell:")) == (1, 2)
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_a_dry_run_of_another_config_changes_nothing(work):
    (work / "other.yaml").write_text(CONFIG.replace("[0.1, 1]", "[0.1, 2, 3]"))
    before = state(work)
    assert lines(work, "--dry-run", "--configfile", "other.yaml")[:2] == [
        "Would compute 2 of 3 cells; 1 is reused.",
        "  learning_curves.one: 2 of 3 cells",
    ]
    assert state(work) == before
    assert lines(work) == [f"Nothing to be done. The results are in {work}/results"]


@pytest.mark.slow
def test_more_draws_are_announced_as_going_on(work):
    write_config(work, CONFIG.replace("draws: 3", "draws: 6"))
    assert lines(work, "-n")[0].endswith("0 are reused, and 2 go on from stored draws or trials.")


@pytest.mark.slow
def test_a_failed_gathering_keeps_the_last_study_file_and_does_not_take_it_for_current(work):
    write_config(work, CONFIG.replace("[0.1, 1]", "1"))
    (cell,) = (path for path in cells(work) if "noise_variance=1.0" in path.name)
    next(work.glob(f"results/logs/cells/*/{cell.stem}.log")).write_text("warning: from its own run")
    assert any(line.startswith("gpexp: warning: from its own run") for line in lines(work, STUDY))
    before, date = (work / STUDY).read_bytes(), cell.stat().st_mtime_ns
    cell.write_bytes(cell.read_bytes()[:48].ljust(cell.stat().st_size, b"\1"))
    os.utime(cell, ns=(date, date))  # as a disk does it, so it is found only when it is read
    *_, cause, traceback, closing = failure(work, STUDY, "--force").splitlines()
    assert re.match(r"gpexp: results/cells/\S+ is damaged", cause)
    assert traceback == f"  traceback: {work}/results/logs/learning_curves/one.log"
    assert closing.startswith("The run failed.")
    assert (work / STUDY).read_bytes() == before
    assert lines(work, STUDY)[0].startswith("Computing 1 of 1 cell")
    assert noises(work) == [1]


@pytest.mark.parametrize("ahead", ["cells/*/*.nc", pytest.param("**/*", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_files_dated_ahead_neither_fail_a_run_nor_hide_a_change(work, ahead):
    for path in (work / "results").glob(ahead):
        os.utime(path, (time.time() + 3600,) * 2)
    figure = (work / FIGURE).read_bytes()
    write_config(work, CONFIG.replace("[0.1, 1]", "0.1"))
    assert lines(work)[0] == "Computing 0 of 1 cell; 1 is reused."
    assert noises(work) == [0.1]
    assert (work / FIGURE).read_bytes() != figure
    assert lines(work)[0].startswith("Nothing to be done")


@pytest.mark.slow
def test_a_run_replaces_no_file_of_the_users_and_keeps_modes_links_and_pipes(work):
    table, pdf = work / "results/tables/learning_curves_one.csv", (work / FIGURE).with_suffix(".pdf")
    write_config(work, CONFIG.replace("[0.1, 1]", "1"))
    table.write_text(edited := table.read_text() + "my note")
    before = (work / STUDY).read_bytes()
    assert failure(work).startswith("gpexp: results/tables/learning_curves_one.csv has changed since gpexp")
    assert (table.read_text(), (work / STUDY).read_bytes()) == (edited, before)

    table.unlink()
    os.mkfifo(table)
    pdf.symlink_to(pdf.rename(work / "paper.pdf"))
    drawn = pdf.read_bytes()
    (cell,) = (path for path in cells(work) if "noise_variance=1.0" in path.name)
    private = [work / STUDY, work / FIGURE, cell, work / "results/logs/snakemake.log"]
    for path in private:
        path.chmod(0o600)
    (draft := work / "results/.draft.partial").touch()
    with open(os.open(table, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert lines(work, "--forceall", "--cores", 1)[0].startswith("Computing 1 of 1 cell")
        assert pipe.read().startswith("kernel,")
    assert (table.is_fifo(), pdf.is_symlink(), draft.exists(), noises(work)) == (True, True, True, [1])
    assert (work / "paper.pdf").read_bytes() != drawn
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}


@pytest.mark.slow
def test_nor_does_a_report_or_snakemakes_deleting(work):
    report = work / "results/report.html"
    for path in (report, work / FIGURE):
        path.write_text("mine")
    status, output = command("report", cwd=work)
    assert (status, output.startswith("gpexp: results/report.html is not known")) == (2, True)
    assert FIGURE in failure(work, "--delete-all-output")
    assert report.read_text() == (work / FIGURE).read_text() == "mine"

    (work / FIGURE).unlink()
    (work / "named.html").symlink_to(report.rename(private := work / "private.txt"))
    private.chmod(0o600)
    assert command("report", "--output", "named.html", "--cores", 1, cwd=work)[0] == 0
    assert (private.read_text().startswith("<!"), private.stat().st_mode & 0o777) == (True, 0o600)
    assert (work / "named.html").is_symlink()


@pytest.mark.slow
def test_prune_lists_and_removes_what_a_renamed_study_leaves_and_nothing_of_the_users(work):
    own = [
        shutil.copy(work / STUDY, work / "results/learning_curves/saved.nc"),
        work / "results/figures/my.png",
    ]
    own[1].touch()
    write_config(work, CONFIG.replace("one:", "two:"))
    left = [FIGURE.replace(".png", ".pdf"), FIGURE, STUDY, "results/tables/learning_curves_one.csv"]
    assert command("prune", cwd=work)[1].splitlines()[:-1] == left
    assert command("prune", "--configfile", work.parent / "none.yaml", "--delete", cwd=work)[0] == 2
    assert all((work / path).exists() for path in left)
    assert "Removed 0 cells and 4 other files" in command("prune", "--delete", cwd=work)[1]
    assert not list((work / "results").rglob("*one.*"))
    assert all(path.exists() for path in own)
    assert len(cells(work)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "function", "log"),
    [("tasks", "bounds", "cells/learning_curves/"), ("summary", "table", "figures/learning_curves_one.log")],
)
def test_an_exception_shows_its_type_and_its_traceback_is_in_the_log(work, tmp_path, module, function, log):
    tree = copy_of_the_source(tmp_path / "tree")
    with (tree / f"src/gpexp/studies/learning_curves/{module}.py").open("a") as source:
        source.write(f"def {function}(*given, **cell):\n    return {{}}['my_bound']\n")
    before = (work / STUDY).read_bytes()
    output = failure(work, env=os.environ | {"PYTHONPATH": str(tree / "src")})
    assert len(output.splitlines()) < 8
    assert len(re.findall(r"^gpexp: .*KeyError: 'my_bound'", output, re.MULTILINE)) == 1
    (path,) = re.findall(r"traceback: (.*\.log)", output)
    assert path.startswith(f"{work}/results/logs/{log}")
    with open(path) as file:
        assert re.search(rf'{module}\.py", line \d+, in {function}', file.read())
    assert (work / STUDY).read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("argument", "start"),
    [
        ("milion", "gpexp: No rule to produce milion"),
        ("--dry-rum", "gpexp: unrecognized arguments: --dry-rum"),
        ("results/orthant/one.nc", "gpexp: the config has no study 'one' under orthant"),
    ],
)
def test_what_snakemake_refuses_takes_one_line(work, argument, start):
    (line,) = failure(work, argument).splitlines()
    assert line.startswith(start)


@pytest.mark.slow
def test_options_that_only_inform_still_do_and_make_nothing_stale(work):
    (work / "other.yaml").write_text(CONFIG.replace("n: 8", "n: 9"))
    arguments = [sys.executable, "-m", "gpexp", "run", "--configfile", "other.yaml", "--dag"]
    assert subprocess.run(arguments, cwd=work, capture_output=True, text=True).stdout.startswith("digraph")
    assert lines(work)[0].startswith("Nothing to be done")


@pytest.mark.slow
def test_plain_snakemake_shares_the_results_and_follows_the_config(work):
    def snakemake():
        status, output = command(
            "--snakefile", ROOT / "Snakefile", "--cores", 1, module="snakemake", cwd=work
        )
        assert status == 0, output
        return output

    assert "Nothing to be done" in snakemake()
    write_config(work, CONFIG.replace("[0.1, 1]", "1"))
    assert "rule gather:" in snakemake()
    assert noises(work) == [1]
    assert "Nothing to be done" in snakemake()


@pytest.mark.slow
def test_a_terminal_gets_one_bar_with_the_time_left(work):
    write_config(work, CONFIG.replace("n: 8, draws: 3", "n: 700, draws: 100"))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with subprocess.Popen(
        [sys.executable, "-m", "gpexp", "run"], cwd=work, stdout=theirs, stderr=theirs
    ) as run:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how a terminal ends
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert (run.returncode, shown.count(b"\n")) == (0, 3)
    assert re.search(rb"cells, about \d+ \w+ left", shown)
    shares = [int(share) for share in re.findall(rb"(\d+)%\|", shown)]
    assert shares[0] < shares[-1]
    assert len(set(shares)) > 2


def test_what_a_run_makes_in_a_checkout_is_ignored_by_git():
    if not (ROOT / ".git").exists():
        pytest.skip("not a checkout")
    git = ["git", "-C", ROOT]
    assert not subprocess.check_output([*git, "ls-files", "results"])
    made = ["results/tables/claims.csv", "results/figures/figure1.png", ".snakemake/log/a", ".venv/installed"]
    assert subprocess.check_output([*git, "check-ignore", *made], text=True).split() == made
