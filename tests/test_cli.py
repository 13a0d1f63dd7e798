import subprocess
import sys

import polars as pl
import pytest
from support import WC, bucket_log, bucket_study, write_study

import rootzone


def command(*arguments, cwd=None, flags=()):
    call = [sys.executable, *flags, "-m", "rootzone", *map(str, arguments)]
    return subprocess.run(call, cwd=cwd, capture_output=True, text=True, check=False)


def imported(*arguments):
    done = command(*arguments, flags=["-X", "importtime"])
    assert done.returncode == 0, done.stderr
    return {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = command("demo", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "rootzone-demo", done.stdout


def test_the_demo_learns_and_says_that_it_is_simulated(demo):
    folder, printed = demo
    assert printed.startswith("Simulated data")
    assert "less error than the last reading" in printed.splitlines()[1]
    assert "Simulated data" in (folder / "run/report.html").read_text(encoding="utf-8")
    assert "Simulated data" in (folder / "run/charts/error.svg").read_text(encoding="utf-8")
    assert pl.read_csv(folder / "forecast.csv")["value"].count() == 4 * 2 * 24


def test_an_edited_demo_study_is_not_overwritten(tmp_path):
    (tmp_path / "study.toml").write_text("# mine")
    with pytest.raises(rootzone.RootzoneError, match="--overwrite"):
        rootzone.demo(tmp_path)


def test_predict_needs_no_torch_and_help_no_numerics(demo, tmp_path):
    folder, _ = demo
    modules = imported("predict", folder / "run", "--data", folder, "--out", tmp_path / "out.csv")
    assert "polars" in modules
    assert not modules & {"torch", "sklearn", "pandas"}
    assert (tmp_path / "out.csv").read_text() == (folder / "forecast.csv").read_text()
    assert not imported("--help") & {"numpy", "polars", "pydantic"}


def test_explain_writes_its_page(demo):
    done = command("explain", demo[0] / "run", "--data", demo[0])
    assert done.stdout.startswith("wc: "), done.stderr
    assert len(pl.read_csv(demo[0] / "run/explanation/totals.csv")) == 8
    assert "Shapley" in (demo[0] / "run/explanation/explanation.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"series": {"log": {"path": "logs.csv"}}}, ["logs.csv", "no such file", "--data"]),
        ({"task": {"inputs": ["rain", "airr"]}}, ["log.csv", "no column 'airr'", "Did you mean 'air'"]),
        ({"task": {"histroy": "1d"}}, ["study.toml", "Did you mean 'history'"]),
        ({"variables": {"wc": WC | {"unit": "kg"}}}, ["study.toml", "not a unit of water content"]),
        ({"variables": {"wc": WC | {"unit": "m3/m3"}}}, ["log.csv", "Correct its `unit`"]),
        ({"variables": {"wc": {"quantity": "water_content"}}}, ["study.toml", "needs its unit"]),
        ({"task": {"history": "60d"}}, ["log.csv", "too little data", "shorten `history`"]),
        ({"model": "cnn_lstn"}, ["study.toml", "Did you mean 'cnn_lstm'"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, changes, words):
    write_study(tmp_path, bucket_study(**changes), bucket_log(200))
    done = command("fit", "study.toml", "--out", "run", cwd=tmp_path)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, [word for word in words if word not in message]) == (1, [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "study.toml"]


def test_output_appended_to_a_file_keeps_what_was_there(tmp_path):
    (tmp_path / "log.csv").write_text("time,x\n2025-01-31 10:00,1\n")
    (tmp_path / "all.csv").write_text("kept\n")
    with (tmp_path / "all.csv").open("a") as out:
        subprocess.run(
            [sys.executable, "-m", "rootzone", "read", tmp_path / "log.csv", "--out", "/dev/stdout"],
            stdout=out,
            check=True,
        )
    assert (tmp_path / "all.csv").read_text().startswith("kept\ntime,x\n")
