"""Ray Train's workers: starting them, hearing from them, and starting them again."""

import logging
import os
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil
import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.config import FailureConfig, LoggingConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster.plan import Share
from cluster.reservation import reserve
from cluster.train import Result, Work, own_device
from ndf.progress import Checkpoints, Progress, Refusal, Report, Run, State, ignore

log = logging.getLogger(__name__)

RESTARTS = 3


def train_on_workers(share: Share, work: Work[Result], run: Run) -> Result:
    """If a worker dies, all go on from the checkpoint: fewer of them, if nodes were lost."""
    # By default Ray Train looks for finished workers only every 2 s, and starts a process to warn
    # them of preemption, which we treat like any other death.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    for restart in range(RESTARTS + 1):
        if restart:
            log.warning("A worker failed. Training goes on from its last checkpoint.")
        # Ray Train gives up on a busy cluster after a minute, so wait for room first.
        room = reserve(share)
        fitting = replace(share, processes=room.group.bundle_count)
        room.free()
        try:
            result: Result = _attempt(fitting, work, run)
            return result
        except ray.train.TrainingFailedError as error:
            cause = str(error).strip().splitlines()[-1]
    raise Refusal(
        f"the workers failed {RESTARTS + 1} times, last with: {cause}\n"
        "Check that the nodes have enough memory, and continue with --resume."
    )


def _attempt(share: Share, work: Work[Any], run: Run) -> Any:
    """One `fit`, while this thread passes the first worker's progress to `run.report`."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    mail = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    silent = replace(run, report=ignore)
    # Checkpoints go where `run` says, so Ray's own storage holds nothing worth keeping.
    with tempfile.TemporaryDirectory() as storage, ThreadPoolExecutor(1) as thread:
        trainer = _Trainer(
            lambda: _work(share, work, silent, mail),
            scaling_config=ScalingConfig(
                num_workers=share.processes,
                use_gpu=share.device == "cuda",
                resources_per_worker=share.bundle,
            ),
            run_config=RunConfig(  # type: ignore[arg-type]  # Ray's annotation names version 1.
                storage_path=storage,
                failure_config=FailureConfig(controller_failure_limit=0),
                logging_config=LoggingConfig(log_level="CRITICAL"),
            ),
        )
        fit = thread.submit(trainer.fit)
        try:
            while not (fit.done() and mail.empty()):
                with suppress(Empty):
                    letter = mail.get(timeout=0.2)
                    if isinstance(letter, ValueError):
                        raise letter
                    if isinstance(letter, _Finished):
                        fit.exception()
                        return letter.result
                    run.report(letter)
            raise fit.exception() or RuntimeError("the workers ended without a result")
        finally:
            # This also stops the workers: the next report fails.
            mail.shutdown(force=True)


@dataclass(frozen=True)
class _Finished:
    result: Any


@dataclass(frozen=True)
class _ReadOnly:
    """The checkpoints as all workers but the first see them."""

    checkpoints: Checkpoints

    def load(self) -> State | None:
        return self.checkpoints.load()

    def save(self, state: Callable[[], State]) -> None:
        pass


def _work(share: Share, work: Work[Any], run: Run, mail: Queue) -> None:
    torch.set_num_threads(share.threads)
    rank = ray.train.get_context().get_world_rank()
    if share.processes > 1:
        _join_group(share, rank)
    if rank:
        run = replace(run, checkpoints=_ReadOnly(run.checkpoints))
    else:
        run = replace(run, report=_sparing(mail.put))
    try:
        result = work(run, own_device(share))
    except ValueError as refusal:
        mail.put(refusal)
        raise
    if not rank:
        mail.put(_Finished(result))


def _sparing(report: Report) -> Report:
    """Pass on all metrics, but little else: a letter takes longer than reading an image."""
    due = 0.0

    def spare(progress: Progress) -> None:
        nonlocal due
        if progress.metrics or time.monotonic() >= due:
            report(progress)
            due = time.monotonic() + 0.2

    return spare


class _Trainer(DataParallelTrainer):
    """Not `TorchTrainer`: its process group listens on every address, even for one worker, and
    its controller would spend seconds on importing PyTorch. Each worker sees only its own GPU."""

    def _create_default_callbacks(self) -> list[Any]:
        """The cleaner needs a dashboard, and searches the machine for one. Ray frees the workers'
        resources by itself when their controller dies. Ray Data would start an idle actor."""
        unwanted = ("PlacementGroupCleanerCallback", "DatasetsCallback")
        callbacks = super()._create_default_callbacks()
        return [one for one in callbacks if type(one).__name__ not in unwanted]


def _join_group(share: Share, rank: int) -> None:
    """Meet the other workers, listening only on the address that Ray uses for this node."""
    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == host for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    port, listener = 0, None
    if not rank:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server = socket.create_server((host, 0), family=family)
        port, listener = server.getsockname()[1], server.detach()
    host, port = broadcast_from_rank_zero((host, port))
    store = torch.distributed.TCPStore(  # type: ignore[attr-defined]
        host, port, share.processes, is_master=not rank, master_listen_fd=listener
    )
    backend = "nccl" if share.device == "cuda" else "gloo"
    torch.distributed.init_process_group(
        backend, store=store, rank=rank, world_size=share.processes
    )
