import csv
import json
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from mlflow import MlflowClient

from cluster import allocation
from cluster.session import connect
from cluster.settings import ClusterSettings
from glasstree.errors import InputError
from glasstree.jobs import identity

MODEL = Path("runs/walk/walk/model.glasstree")
PAIR = "kind: walk\ndata: data.txt\njobs:\n  a: {steps: 4}\n  b: {steps: 8}\n"
two_cores = pytest.mark.skipif(allocation.cores() < 2, reason="needs two jobs at a time")


@pytest.fixture(scope="module", autouse=True)
def ray():
    with connect(ClusterSettings()):
        yield


def logged():
    """This test's MLflow runs, by name."""
    client = MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    experiment = client.get_experiment_by_name(os.environ["MLFLOW_EXPERIMENT_NAME"])
    runs = client.search_runs([experiment.experiment_id])
    assert len({run.info.run_name for run in runs}) == len(runs)
    return client, {run.info.run_name: run for run in runs}


def interrupt(cli, walk, monkeypatch, *arguments):
    def stop(model, step):
        if step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(walk, "before", staticmethod(stop))
        result = cli("run", "walk.yaml", *arguments)
    assert result.status == 130
    assert "--resume" in result.err


def test_a_job_leaves_its_files_and_a_complete_run(cli, walk):
    result = cli("run", "walk.yaml", "seed=3")
    scores = json.loads(MODEL.with_name("metrics.json").read_text())
    assert result.status == 0
    assert f"validation f1 {scores['f1'] / 2:.4f}, test f1 {scores['f1']:.4f}" in result.out
    assert MODEL.with_name("report.html").read_text().startswith("glasstree run walk.yaml seed=3")
    client, runs = logged()
    run = runs["walk"]
    assert run.info.status == "FINISHED"
    assert (run.data.params["seed"], run.data.params["steps"]) == ("3", "6")
    assert run.data.metrics["test/f1"] == scores["f1"]
    assert len(run.data.tags["data.fingerprint"]) == 64
    files = {file.path for file in client.list_artifacts(run.info.run_id)}
    assert files == {"model.glasstree", "metrics.json", "report.html"}


def test_resuming_gives_the_same_model_and_each_metric_once(cli, walk, monkeypatch):
    interrupt(cli, walk, monkeypatch)
    assert logged()[1]["walk"].info.status == "KILLED"
    with MODEL.with_name(".state").joinpath("history.jsonl").open("a") as history:
        history.write('\n{"progress": {"pha')
    assert "--resume" in cli("run", "walk.yaml").err
    steps = []
    monkeypatch.setattr(walk, "before", staticmethod(lambda model, step: steps.append(step)))
    assert cli("run", "walk.yaml", "--resume").status == 0
    assert steps == [3, 4, 5]
    client, runs = logged()
    history = client.get_metric_history(runs["walk"].info.run_id, "best_f1")
    assert sorted(metric.step for metric in history) == list(range(6))
    assert runs["walk"].info.status == "FINISHED"
    cli("run", "walk.yaml", "--out", "calm")
    assert MODEL.read_bytes() == Path("calm/walk/model.glasstree").read_bytes()


def test_resuming_refuses_changed_settings_or_data(cli, walk, monkeypatch):
    interrupt(cli, walk, monkeypatch)
    result = cli("run", "walk.yaml", "steps=7", "--resume")
    assert result.status == 2
    assert "steps (was 6, is 7)" in result.err
    Path("data.txt").write_text("other")
    assert "change in the data" in cli("run", "walk.yaml", "--resume").err
    assert cli("run", "walk.yaml", "--overwrite").status == 0


def test_a_checkpoint_from_before_a_setting_existed_resumes(cli, walk, monkeypatch):
    interrupt(cli, walk, monkeypatch)
    path = MODEL.with_name(".state") / "attempt.json"
    attempt = json.loads(path.read_text())
    del attempt["identity"]["settings"]["drift"]
    attempt["identity"]["code"] = "older"
    path.write_text(json.dumps(attempt))
    result = cli("run", "walk.yaml", "--resume")
    assert result.status == 0
    assert "the code has changed" in result.err


def test_an_earlier_model_is_replaced_only_on_request(cli, walk):
    cli("run", "walk.yaml")
    first = MODEL.read_bytes()
    for flags in ([], ["--resume"]):
        result = cli("run", "walk.yaml", "seed=1", *flags)
        assert (result.status, MODEL.read_bytes()) == (2, first)
        assert "--overwrite" in result.err
    assert cli("run", "walk.yaml", "seed=1", "--overwrite").status == 0
    assert MODEL.read_bytes() != first


def test_resuming_a_job_that_replaces_a_model_needs_no_second_consent(cli, walk, monkeypatch):
    cli("run", "walk.yaml")
    first = MODEL.read_bytes()
    interrupt(cli, walk, monkeypatch, "seed=1", "--overwrite")
    assert MODEL.read_bytes() == first
    assert cli("run", "walk.yaml", "seed=1", "--resume").status == 0
    assert MODEL.read_bytes() != first


@two_cores
def test_jobs_run_at_the_same_time_as_children_of_one_run(cli, walk, monkeypatch):
    both = threading.Barrier(2, timeout=20)
    monkeypatch.setattr(walk, "before", staticmethod(lambda model, step: step or both.wait()))
    Path("pair.yaml").write_text(PAIR)
    assert cli("run", "pair.yaml").status == 0
    _, runs = logged()
    parents = {runs[name].data.tags["mlflow.parentRunId"] for name in "ab"}
    assert parents == {runs["pair"].info.run_id}


@pytest.mark.parametrize(("error", "status"), [(InputError, 2), (RuntimeError, 1)])
def test_one_failure_does_not_lose_the_other_job(cli, walk, monkeypatch, error, status):
    def fail(model, step):
        if (model.settings.steps, step) == (4, 2):
            raise error("it broke")

    Path("pair.yaml").write_text(PAIR)
    with monkeypatch.context() as patch:
        patch.setattr(walk, "before", staticmethod(fail))
        result = cli("run", "pair.yaml")
    assert result.status == status
    assert "error: a: it broke" in result.err
    assert ("Traceback" in result.err) == (error is RuntimeError)
    assert Path("runs/pair/b/model.glasstree").exists()
    statuses = {name: run.info.status for name, run in logged()[1].items()}
    assert statuses == {"a": "FAILED", "b": "FINISHED", "pair": "FAILED"}
    assert "1 of 2 jobs had finished" in cli("run", "pair.yaml", "--resume").err
    assert {run.info.status for run in logged()[1].values()} == {"FINISHED"}


@two_cores
def test_sigterm_stops_every_job(cli, walk, monkeypatch):
    both = threading.Barrier(2, lambda: os.kill(os.getpid(), signal.SIGTERM), timeout=20)
    wait = staticmethod(lambda model, step: time.sleep(0.02) if step else both.wait())
    monkeypatch.setattr(walk, "before", wait)
    Path("pair.yaml").write_text(PAIR)
    assert cli("run", "pair.yaml", "steps=1000").status == 130
    assert [run.info.status for run in logged()[1].values()] == ["KILLED"] * 3


def test_a_sweep_is_summarised_and_skips_only_what_is_unchanged(cli, walk, monkeypatch):
    sweep = ["run", "walk.yaml", "sweep.drift=[0,1]", "sweep.seed=[0,1,2,3,4,5]"]
    result = cli(*sweep)
    assert "drift=1 beats drift=0 by 6.0000 (p = 0.031)" in result.out
    rows = list(csv.DictReader(Path("runs/walk/runs.csv").read_text().splitlines()))
    for row in rows:
        scores = json.loads(Path("runs/walk", row["job"], "metrics.json").read_text())
        assert float(row["test/f1"]) == scores["f1"]
    assert len(rows) == 12
    assert {path.stem for path in Path("runs/walk/plots").iterdir()} == {"best_f1", "diversity"}
    assert logged()[1]["drift=1,seed=2"].data.tags["variant"] == "drift=1"

    trained = set()
    monkeypatch.setattr(walk, "before", staticmethod(lambda model, step: trained.add(model.seed)))
    assert cli(*sweep[:-1], "sweep.seed=[5,6]").status == 0
    assert trained == {6}
    assert len(logged()[1]) == 15
    monkeypatch.setattr(identity, "_own_code", lambda: "newer")
    assert "change in the code" in cli(*sweep).err
    assert cli(*sweep[:-1], "seed=0", "--overwrite").status == 0
    assert trained == {0, 6}


def test_a_sweep_of_errors_puts_the_lowest_first(cli, walk, monkeypatch):
    monkeypatch.setattr(walk, "lower_is_better", True)
    out = cli("run", "walk.yaml", "steps=1", "sweep.drift=[1,0]", "sweep.seed=[0,1,2,3,4,5]").out
    assert out.index("drift=0") < out.index("drift=1")
    assert "drift=0 beats drift=1 by 1.0000" in out


def test_a_second_process_keeps_out_of_a_running_job(cli, walk, monkeypatch):
    from filelock import FileLock

    with FileLock("runs/walk/.state/walk/lock"):
        result = cli("run", "walk.yaml")
    assert result.status == 2
    assert "another glasstree is running" in result.err


def test_a_ray_job_refuses_results_that_would_vanish(cli, walk, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    Path("working_dir_files").mkdir()
    monkeypatch.chdir("working_dir_files")
    command = ["run", "../walk.yaml", "data=../data.txt"]
    assert "Give --out an absolute path" in cli(*command).err
    for using in (
        ["predict", "model", "a.png"],
        ["explain", "model", "a.png"],
        ["export", "model"],
    ):
        assert "would vanish" in cli(*using, "-o", "out").err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    assert "Give MLFLOW_TRACKING_URI an absolute" in cli(*command, "--out", tmp_path / "out").err
    assert not list(Path().iterdir())
