import logging
import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from mlflow import MlflowClient

from glasstree.errors import InputError
from glasstree.jobs import tracking
from glasstree.jobs.store import Store
from glasstree.jobs.tracking import Tracker


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_a_server_that_starts_late_gets_every_metric(tracking_uri, port, monkeypatch, caplog):
    """The server is `glasstree ui`, so this also shows that it serves the store."""
    monkeypatch.setattr(tracking, "INTERVAL", 0.1)
    client = MlflowClient(tracking_uri)
    tracker = Tracker(Store(f"http://127.0.0.1:{port}", None, None), "late")
    run = tracker.run("key", "name")
    for step in range(1200):
        run.log({"loss": 1 / (step + 1)}, step, time.time())
    run.end("FINISHED")
    command = [sys.executable, "-m", "glasstree", "ui", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri}) as ui:
        tracker.close()
        ui.terminate()
    assert caplog.text.count("does not answer") == 1
    (found,) = client.search_runs([client.get_experiment_by_name("late").experiment_id])
    assert found.info.status == "FINISHED"
    steps = [metric.step for metric in client.get_metric_history(found.info.run_id, "loss")]
    assert sorted(steps) == list(range(1200))


def test_a_server_that_stays_down_is_reported_without_its_password(port, caplog):
    tracker = Tracker(Store(f"http://me:secret@127.0.0.1:{port}", None, None), "down")
    done = []
    tracker.run("key", "name").end("FINISHED", then=lambda: done.append(True))
    with caplog.at_level(logging.WARNING, "glasstree"):
        tracker.close(patience=0)
    assert not done
    assert "--resume" in caplog.text
    assert "secret" not in caplog.text


def test_metrics_that_never_pause_still_go_in_batches(tracking_uri, monkeypatch):
    """Each batch is overtaken by a new metric while it is being sent."""
    sent = []

    def ask(target, request):
        if request is bool:
            return
        sent.append(time.monotonic())
        if len(sent) < 3:
            run.log({"loss": 0}, len(sent), 0)

    monkeypatch.setattr(tracking, "INTERVAL", 0.2)
    monkeypatch.setattr(tracking, "_ask", ask)
    tracker = Tracker(Store(tracking_uri, None, None), "busy")
    run = tracker.run("key", "name")
    run.log({"loss": 0}, 0, 0)
    while not sent:
        time.sleep(0.01)
    tracker.close()
    assert sent[2] - sent[0] >= 0.2


def test_logging_goes_on_after_its_process_is_killed(tracking_uri, monkeypatch):
    monkeypatch.setattr(tracking, "INTERVAL", 0.1)
    tracker, first = Tracker(Store(tracking_uri, None, None), "killed"), threading.Event()
    run = tracker.run("key", "name")
    run.end("RUNNING", then=first.set)
    assert first.wait(60)
    tracking._process().kill()
    run.log({"loss": 1}, 0, 0)
    tracker.close()
    client = MlflowClient(tracking_uri)
    (found,) = client.search_runs([client.get_experiment_by_name("killed").experiment_id])
    assert found.data.metrics == {"loss": 1}


def test_a_refused_request_spares_the_rest_and_keeps_the_run_unsent(tracking_uri, caplog):
    tracker, done = Tracker(Store(tracking_uri, None, None), "refused"), []
    run = tracker.run("key", "name")
    run.describe({"bad?name": 1}, {})
    run.log({"loss": 1}, 0, 0)
    run.end("FINISHED", then=lambda: done.append(True))
    tracker.close()
    client = MlflowClient(tracking_uri)
    (found,) = client.search_runs([client.get_experiment_by_name("refused").experiment_id])
    assert (found.data.metrics, done) == ({"loss": 1}, [])
    assert "bad?name" in caplog.text


def test_a_deleted_experiment_does_not_swallow_later_runs(tracking_uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    client = MlflowClient(tracking_uri)
    client.delete_experiment(client.create_experiment("gone"))
    tracker = Tracker(Store.find(), "gone")
    tracker.run("key", "name").end("FINISHED")
    tracker.close()
    assert client.search_runs([client.get_experiment_by_name("gone (new)").experiment_id])


def test_a_crash_while_the_store_is_made_leaves_no_half_store(tmp_path, monkeypatch):
    def crash(engine):
        raise KeyboardInterrupt

    monkeypatch.setattr("mlflow.store.db.utils._upgrade_db", crash)
    with pytest.raises(KeyboardInterrupt):
        Store.at(tmp_path / "mlflow.db").connect()
    assert not list(tmp_path.glob("*.db"))


def test_the_store_is_the_file_at_an_odd_path(tmp_path):
    from sqlalchemy import make_url

    path = tmp_path / "a b%20é?#" / "mlflow.db"
    assert make_url(Store.at(path).uri).database == str(path)


def test_a_folder_is_no_store(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    with pytest.raises(InputError, match="sqlite:///"):
        Store.find()
