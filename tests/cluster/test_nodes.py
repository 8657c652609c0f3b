"""A head and a worker on loopback, each with a core and two pretend GPUs."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import glasstree
from cluster import session
from cluster.actors import RayShards
from cluster.plan import Demand, Share
from cluster.private import loopback
from cluster.reservation import handing_on
from cluster.settings import ClusterSettings
from cluster.spread import spread
from ndf.progress import Refusal, Run

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])

SHAPES = [(30, 10), (20, 5)]
NODE = {"num_cpus": 1, "num_gpus": 2}


@pytest.fixture(scope="module")
def cluster():
    with loopback() as folder, patch.dict(os.environ, HOME=str(folder)):
        # With this file, the head does not ask the clouds' metadata addresses where it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(**NODE, include_dashboard=True, dashboard_port=0)
            # In a shared folder, each node would delete the other's copy of a working directory.
            cluster.add_node(**NODE, temp_dir=str(folder / "two"))
            with session.connect(ClusterSettings(cluster.address)):
                yield cluster
        finally:
            cluster.shutdown()


@dataclass
class Ledger:
    """In a shard's place: it holds its pieces, and a list of what it was told."""

    pieces: list
    told: list = field(default_factory=list)


def tell(word, ledger):
    ledger.told.append(word)


def pixels(ledger):
    return sum((bottom - top) * SHAPES[image][1] for image, top, bottom in ledger.pieces)


def node(_):
    return ray.get_runtime_context().get_node_id()


def ledgers(processes, cores=1):
    return RayShards(Ledger, SHAPES, Share("cpu", processes, cores, 0, 10**9))


def test_each_actor_sees_its_own_gpu_and_no_other(cluster):
    [share] = session.share_out([Demand("auto", lambda: None, useful_gpus=9, sharded=True)]).shares
    with RayShards(Ledger, SHAPES, share) as shards:
        seen = shards.each(lambda _: (node(_), os.environ["CUDA_VISIBLE_DEVICES"]))
    assert sorted(seen) == sorted((n["NodeID"], gpu) for n in ray.nodes() for gpu in "01")


def test_a_gpu_check_runs_on_the_nodes(cluster):
    with pytest.raises(Refusal, match=r"On node .*127.0.0.1.*: Install CuPy"):
        session.share_out([Demand("cuda", lambda: "Install CuPy.")])


def test_nodes_that_lack_the_data_or_the_output_folder_are_named(cluster, tmp_path, monkeypatch):
    session.require_shared([tmp_path], tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    # Each process has its own /proc/self, as each node may have its own /scratch.
    monkeypatch.chdir(tmp_path)
    private = Path("/proc/self/cwd/out")
    with pytest.raises(Refusal, match=r"node .* cannot read .*out and cannot write to"):
        session.require_shared([private], private)


def test_requests_and_a_dead_actor(cluster, caplog):
    with ledgers(2) as shards:
        assert shards.each(pixels) == [200, 200]
        assert len(set(shards.each(node))) == 2

        population = np.arange(10**6)
        seen = shards.each(lambda _: (population.sum(), population.flags.owndata))
        assert seen == [(population.sum(), False)] * 2
        assert shards.each(lambda _: np.zeros(10**6))[0].flags.writeable

        for name, word in [("stage", 1), ("subset", 2), ("stage", 3), ("node", 4), ("node", 5)]:
            shards.each(partial(tell, word), keep=name)
        os.kill(shards.each(lambda _: os.getpid())[0], signal.SIGKILL)
        shards.each(partial(tell, 6), keep="leaf")
        assert shards.each(lambda ledger: ledger.told) == [[3, 5, 6], [1, 2, 3, 4, 5, 6]]
    assert "Shard 0 lost its actor" in caplog.text


def test_the_next_job_inherits_the_actors_but_nothing_of_their_work(cluster):
    def job(processes):
        with ledgers(processes) as shards:
            shards.each(partial(tell, "once"))
            return shards.each(lambda ledger: (os.getpid(), ledger.told))

    with handing_on():
        first = job(2)
        assert job(2) == first
        os.kill(first[0][0], signal.SIGKILL)
        mended = job(2)
        assert (mended[0][1], mended[1]) == (["once"], first[1])
        # Neither this other share nor the job after the block would find a core that was kept.
        assert job(1)[0] not in mended
    assert len(job(2)) == 2


def refuse(_):
    raise Refusal("Too large.")


def test_a_refusal_in_an_actor_is_a_refusal(cluster):
    share = Share("cpu", 1, 1, 0, 10**9)
    with RayShards(refuse, SHAPES, share) as shards, pytest.raises(Refusal) as caught:
        shards.each(pixels)
    assert type(caught.value) is Refusal
    assert str(caught.value) == "Too large."


def test_a_request_that_kills_every_actor_ends(cluster, monkeypatch):
    monkeypatch.setattr("cluster.actors.ATTEMPTS", 2)
    with ledgers(1) as shards, pytest.raises(Refusal, match="died 2 times"):
        shards.each(lambda _: os._exit(1))


def test_a_share_that_no_node_can_hold_ends(cluster):
    with ledgers(1, cores=3) as shards, pytest.raises(Refusal, match="has 3 CPU"):
        shards.each(pixels)


def test_work_is_spread_and_its_refusal_passed_on(cluster):
    assert sorted(spread(abs, range(-20, 0))) == list(range(1, 21))
    waits = [0] * 300 + [0.3] * 3 + [0] * 50
    slept = spread(lambda at: time.sleep(waits[at]) or at, range(len(waits)))
    assert sorted(slept) == list(range(len(waits)))
    with pytest.raises(Refusal, match=r"^Too large\.$"):
        list(spread(refuse, range(20)))


def test_a_dead_nodes_pixels_move_to_the_others(cluster, caplog):
    third = cluster.add_node(num_cpus=1)
    listed = ray.nodes()
    with ledgers(3) as shards:
        shards.each(partial(tell, 1), keep="stage")
        cluster.remove_node(third)
        assert shards.each(lambda ledger: (pixels(ledger), ledger.told)) == [(200, [1])] * 2
    assert "A node was lost" in caplog.text
    # A job that starts before Ray has noticed the loss still finds that node listed.
    assert [answer for _, answer in session._ask(listed, lambda: "here")] == ["here"] * 2


def test_a_silent_address_is_refused_at_once():
    with socket.socket() as unused, patch.object(ray, "is_initialized", return_value=False):
        unused.bind(("127.0.0.1", 0))
        settings = ClusterSettings(f"127.0.0.1:{unused.getsockname()[1]}")
        with patch.object(ray, "shutdown"), pytest.raises(Refusal, match="Cannot join"):
            session.connect(settings).__enter__()


def test_a_submitted_job_outlives_its_folder_and_a_killed_actor(cluster, tmp_path):
    (tmp_path / "project").mkdir()
    settings = {"preset": "paper", "resize": 96, "population": 8, "generations": 300}
    config = {"kind": "segment", "data": "textures"} | settings
    (tmp_path / "project/small.yaml").write_text(json.dumps(config))
    program = [sys.executable, "-m", "glasstree", "run", "small.yaml", "device=cpu"]
    submit = [sys.executable, "-m", "ray.scripts.scripts", "job", "submit"]
    submit += [f"--address=http://{cluster.webui_url}", f"--working-dir={tmp_path}/project", "--"]
    start = partial(subprocess.Popen, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    refused = start([*submit, *program])
    job = start([*submit, *program, f"--out={tmp_path}/out"])
    while job.poll() is None and not list(tmp_path.rglob("history.jsonl")):
        time.sleep(0.02)
    family = psutil.Process().children(recursive=True)
    next(process for process in family if process.name().startswith("ray::ShardActor")).kill()
    output = job.communicate()[0]
    assert "would vanish" in refused.communicate()[0]
    assert job.returncode == 0, output
    assert "lost its actor" in output
    assert (tmp_path / "out/mlflow.db").exists()

    local = glasstree.Segmenter(**settings, device="cpu")
    local.train(local.survey("textures"), Run())
    submitted = glasstree.load(tmp_path / "out/small/model.glasstree")
    np.testing.assert_equal(submitted.cascade_.to_state(), local.cascade_.to_state())
