import re

import pytest
import yaml
from support import ROOT, command, write_config

from gpexp.kernels.standard import named_kernel
from gpexp.pipeline.config import loading
from gpexp.pipeline.planning.plan import Plan
from gpexp.studies.experiment import SECTIONS, definition

STUDY = "learning_curves:\n  mine:\n    kernel: rbf\n    noise_variance: 0.1\n    n: 10\n"
TRIALS = "orthant: {t: {problem: identity, dimension: 1000, estimator: integ, samples: 100}}"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "config.yaml").write_text(text, encoding=encoding)
    return loading.load([tmp_path / "config.yaml"])


def paths(settings):
    return {cell.path for study in settings.studies for cell in study.cells}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY.replace("noise_variance", "noise_varaince"), "did you mean 'noise_variance'"),
        (STUDY.replace("learning_curves", "learning_curve"), "did you mean 'learning_curves'"),
        (STUDY.replace("0.1", "[1, -0.1]"), "learning_curves.mine.noise_variance must be a positive.*-0.1"),
        (STUDY.replace("0.1", ".nan"), "noise_variance must be"),
        (STUDY.replace("0.1", "nan"), "noise_variance must be"),
        (STUDY.replace("0.1", "0,1"), "noise_variance must be .* not '0,1'"),
        (STUDY.replace("0.1", "[]"), "noise_variance must be .* not empty"),
        (STUDY.replace("rbf", "matern"), "kernel must be rbf, matern1/2.*'matern'"),
        (STUDY.replace("rbf", "matern0/2"), "kernel must be"),
        (STUDY.replace("rbf", "matern32"), "kernel must be"),
        (STUDY.replace("rbf", "bessel0"), "kernel must be"),
        (STUDY.replace("10", "[10, 2.5]"), r"mine\.n must be a whole number"),
        (STUDY.replace("10", "[]"), r"mine\.n must be a whole number.*not empty"),
        (STUDY.replace("10", "[10, 20]") + "    sizes: 5", "either sizes or the list"),
        (STUDY + "    inputs: uniform:0", "inputs must be uniform:LOW:HIGH"),
        (STUDY.replace("10", "true"), r"mine\.n must be a whole number"),
        (STUDY.replace("10", "1e9"), "from 1 to 1e8"),
        (STUDY.replace("10", "1e6"), "draws × sizes may be at most"),
        (
            STUDY.replace("10", "1e6").replace("rbf", "bessel7") + "    sizes: 1e6",
            "at most 20,000 for bessel7",
        ),
        (STUDY + "    inputs: {low: 0}", "inputs has low but no high"),
        (STUDY + "    inputs: {low: 1, high: 0}", "low must be below high"),
        (STUDY + "    inputs: {low: 0, high: 1, mean: 0}", "not a mixture"),
        (STUDY + "    inputs: {mean: [0, x]}", "inputs.mean must be a number, not 'x'"),
        (STUDY + "    inputs: {cov: [[1, 2], [2, 1]]}", "not positive semi-definite"),
        (STUDY + "    inputs: {cov: [[1, 2], [2]]}", "cov must be a rectangular array"),
        (STUDY + "    inputs: {autocorrelation: 0.5}", "unknown key 'autocorrelation'"),
        (STUDY + "    inputs: missing.csv", "missing.csv: No such file"),
        (STUDY + "    inputs: {mean: [0, 0]}\n    dimension: 3", "3 by dimension, 2 by inputs"),
        (STUDY + "    training_inputs: {autocorrelation: 1}", "between -1 and 1"),
        (STUDY.replace("10", "999") + "    training_inputs: {latin_hypercube: true}", "at most 300 sizes"),
        (STUDY.replace("    n: 10\n", ""), "learning_curves.mine needs n"),
        (STUDY + "    n: 20\n", "line 6: 'n' is given twice"),
        (STUDY + "    sizes: [5, 11]\n", "beyond n = 10"),
        (STUDY + f"    seed: {2**63}\n", "seed must be"),
        (STUDY + f"    seed: {list(range(200))}\n    dimension: {list(range(1, 102))}", "limit is 20,000"),
        (STUDY + "    target: all\n", "that no rule has"),
        (STUDY.replace("mine", "../up"), "a study name in learning_curves must be"),
        (STUDY.replace("mine", "a$(b)"), "a study name"),
        (STUDY + STUDY.replace("mine", "MINE").split("\n", 1)[1], "differ only in case"),
        (STUDY + "dask: {scheduler: somewhere}", "dask.scheduler must be local, or the address"),
        (STUDY + "dask: {scheduler: 'a:1', scheduler_file: b}", "only one of"),
        (STUDY + "dask: {scheduler: 'a:1', tls: {ca_file: a, cert: b}}", "must start with tls://"),
        (STUDY + "dask: {scheduler: 'tls://a:1', tls: {ca_file: a, cert: b}}", "there is no file a"),
        (STUDY + "dask: {jobqueue: {jobs: 1, cores: 1, memory: 1GB, walltime: '1:00'}}", "needs interface"),
        (
            STUDY + "dask: {jobqueue: {interface: 'lo; ls', jobs: 1, cores: 1, memory: 1GB, walltime: 5}}",
            "one word",
        ),
        (STUDY.replace("    n", "\tn"), "line 4 is not valid YAML"),
        (TRIALS.replace("integ", "intg"), "did you mean 'integ'"),
        (TRIALS.replace("100}", "1e7}"), "integ holds samples × dimension"),
        (TRIALS.replace("integ", "series").replace("identity", "near_one"), "problem near_one is none"),
        ("", "there is no study"),
        ("learning_curves: null", "there is no study"),
        (STUDY + "  other:\n", "learning_curves.other must be a mapping of settings, not empty"),
        (STUDY + "  other: null\n", "learning_curves.other must be a mapping of settings, not empty"),
        (STUDY.replace("rbf", "null"), "learning_curves.mine needs kernel"),
        (STUDY.replace("0.1", "[0.1, null]"), "noise_variance must be .* not empty"),
        (STUDY + "    seed: [~]", "seed must be .* not empty"),
        (STUDY + "    sede: null", "did you mean 'seed'"),
        (STUDY + "orthnat: null", "did you mean 'orthant'"),
        (TRIALS.replace("integ", "[integ, null]"), "estimator must be one of .* not empty"),
        (STUDY + "    <<: null", "<< takes a mapping"),
        ("- a list", "must be a mapping"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_gets_one_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message) as caught:
        load(tmp_path, text)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        STUDY.replace("0.1", "1e-1"),
        STUDY.replace("0.1", "[0.10, .1, '0.1']"),
        STUDY.replace("10", "1e1")
        + "    lengthscale: 1\n    dimension: [1.0]\n    seed: 0\n    draws: 100\n",
        STUDY.replace("mine", "2024"),
        STUDY.replace("mine:", "mine: &base") + "  other: {<<: *base, n: 10}\n",
        STUDY + "dask: {scheduler: 'tcp://127.0.0.1:8786'}",
        "\ufeff" + STUDY.replace("\n", "\r\n"),
    ],
)
def test_spelling_does_not_change_a_cell(tmp_path, text):
    assert paths(load(tmp_path, text)) == paths(load(tmp_path, STUDY))


@pytest.mark.parametrize(
    "word", ["null", "Null", "NULL", "~", "", "!!null ''", "'null'", "None", "false", "no"]
)
def test_a_null_target_is_no_target(tmp_path, word):
    inherited = (
        STUDY.replace("mine:", "mine: &base")
        + f"    target: later\n  other:\n    <<: *base\n    target: {word}"
    )
    plan = Plan(load(tmp_path, inherited).studies)
    assert plan.targets == ["later"]
    assert [path for path in plan.outputs() if path.endswith(".nc")] == ["results/learning_curves/other.nc"]


@pytest.mark.parametrize("kind", SECTIONS)
def test_any_null_setting_is_as_if_left_out(tmp_path, kind):
    def outcome(settings):
        try:
            (study,) = load(tmp_path, yaml.safe_dump({kind: {"a": settings}})).studies
        except ValueError as error:
            return str(error)
        return study.settings, study.target

    studies = yaml.safe_load((ROOT / "config/quick.yaml").read_text()) | {
        "experiments": {"a": {"function": "platform:system"}}
    }
    given = next(iter(studies[kind].values()))
    for key in (*definition(kind).KEYS["properties"], "target"):
        found = outcome(given | {key: None})
        assert found == outcome({name: value for name, value in given.items() if name != key})
        assert isinstance(found, str) == (key in definition(kind).KEYS["required"]), found


def test_a_null_section_of_a_later_file_removes_no_study(tmp_path):
    (tmp_path / "a.yaml").write_text(STUDY)
    (tmp_path / "b.yaml").write_text(f"learning_curves:\ndask:\n{TRIALS}")
    config = loading.load([tmp_path / "a.yaml", tmp_path / "b.yaml"], {"orthant": None})
    assert [study.name for study in config.studies] == ["mine", "t"]
    assert config.dask.is_local


def test_no_target_may_have_the_name_of_a_rule(tmp_path):
    rules = "".join(path.read_text() for path in [ROOT / "Snakefile", *ROOT.glob("workflow/rules/*.smk")])
    names = re.findall(r'_gpexp\.rule\("(\w+)"\)', rules)
    assert "gather" in names
    for name in [*names, *(f"{kind}_cell" for kind in SECTIONS)]:
        with pytest.raises(ValueError, match="that no rule has"):
            load(tmp_path, f"{STUDY}    target: {name}")


@pytest.mark.parametrize(
    ("given", "same"),
    [
        ("kernel: matern3/2, n: 9", "kernel: bessel2, n: 9"),
        ("kernel: [matern.5, matern2.50], n: 9", "kernel: [bessel1, bessel3], n: 9"),
        ("kernel: [matern2, matern4/2, matern02.00], n: 9", "kernel: matern2.0, n: 9"),
        ("kernel: rbf, n: [1e2, 10, 10]", "kernel: rbf, n: 100, sizes: [10, 100]"),
        ("kernel: rbf, n: 9, inputs: 'uniform:0,1:2'", "kernel: rbf, n: 9, inputs: {low: [0, 1], high: 2}"),
        (
            "kernel: rbf, n: 9, inputs: 'normal:0:c.csv'",
            "kernel: rbf, n: 9, inputs: {mean: 0, cov: [[2, 1], [1, 2]]}",
        ),
    ],
)
def test_the_spellings_of_the_commands_and_the_library(tmp_path, monkeypatch, given, same):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_text("2,1\n1,2\n")
    one, other = (
        load(tmp_path, f"learning_curves: {{a: {{noise_variance: 1, {s}}}}}") for s in (given, same)
    )
    assert paths(one) == paths(other)


@pytest.mark.parametrize("name", ["matern1.25", "matern3", "matern40/2", "matern301/2", "matern.00000001"])
def test_a_cell_has_the_kernel_that_the_command_would(tmp_path, name):
    (cell,) = load(tmp_path, STUDY.replace("rbf", name)).studies[0].cells
    assert named_kernel(cell.values["kernel"]) == named_kernel(name)
    assert cell.path.count("/") == 3


def test_utf16_is_read(tmp_path):
    assert paths(load(tmp_path, STUDY, "utf-16")) == paths(load(tmp_path, STUDY))


@pytest.mark.parametrize(
    "setting",
    [
        "draws: 5",
        "sizes: [3]",
        "seed: 1",
        "lengthscale: 1.0000001",
        "inputs: {cov: 2}",
        "lengthscale_factors: 2",
        "training_inputs: {autocorrelation: 0.5}",
    ],
)
def test_every_setting_is_in_the_path(tmp_path, setting):
    assert not paths(load(tmp_path, f"{STUDY}    {setting}")) & paths(load(tmp_path, STUDY))


@pytest.mark.parametrize(
    "arguments", [("gpexp", "run"), ("snakemake", "--cores", "1", "-s", ROOT / "Snakefile")]
)
@pytest.mark.slow
def test_both_commands_stop_before_anything_runs(tmp_path, arguments):
    write_config(tmp_path, STUDY.replace("0.1", "-1"))
    status, output = command(*arguments[1:], module=arguments[0], cwd=tmp_path)
    assert status != 0
    assert output.splitlines() == [
        "gpexp: config/config.yaml: learning_curves.mine.noise_variance must be a positive number, "
        "from 1e-10 to 1e12 (for no noise, give 1e-8), not -1.0"
    ]
    assert not (tmp_path / "results").exists()


def test_init_writes_a_valid_config_and_never_overwrites(tmp_path):
    assert command("init", tmp_path / "new")[0] == 0
    written = tmp_path / "new" / "config" / "config.yaml"
    assert "figure1" in [study.name for study in loading.load([written]).studies]
    written.write_text("edited")
    status, output = command("init", tmp_path / "new")
    assert (status, written.read_text()) == (2, "edited")
    assert "exists already" in output


def test_a_file_takes_the_commands_flags_as_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text("x\n1.5\n2.5\n4.5\n")
    (tmp_path / "odd.txt").write_bytes("Ж\t1,5\nЯ\t2,5\nЮ\t4,5\n".encode("cp1251"))
    hints = "separator: tab, decimal: ',', header: none, row_names: yes, encoding: cp1251"
    clean, odd = (
        load(tmp_path, f"{STUDY}    inputs: {inputs}").studies[0].settings["inputs"]["checksum"]
        for inputs in ("clean.csv", f"{{path: odd.txt, {hints}}}")
    )
    assert clean == odd
