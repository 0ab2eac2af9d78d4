"""The Celery application and its one task.

A pool process is forked on Linux. On macOS it is spawned: it gets only the application's configuration, and
finds the task and the receivers by importing this module.
"""

import os
import signal
import threading
from functools import cache

import structlog
from celery import Celery, current_app, shared_task, signals

from app.core import logs, queue
from app.core.backend import Backend
from app.core.settings import Settings
from models.device import try_out
from worker.runner import Runner

log = structlog.get_logger()


def create_celery(settings: Settings, name: str) -> Celery:
    """Return the application. Connections, threads and torch's work all wait until after the fork."""
    celery = queue.celery_app(settings)
    celery.conf.update(
        include=[__name__],
        facescreen_name=name,
        worker_concurrency=settings.worker_processes,
        # Celery gives a new pool process 4 s. Ours loads a model first, and the supervisor times that.
        worker_proc_alive_timeout=2 * settings.start_limit_s,
        worker_lost_wait=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_max_retries=None,
        # A busy worker must not hold a message that an idle one could use. The embedded worker has no
        # rival, and its transport would take two seconds over each late acknowledgement.
        task_acks_late=not settings.embedded,
        worker_prefetch_multiplier=0 if settings.embedded else 1,
    )
    return celery


def work() -> None:
    """Do the job whose turn it is, if any. Safe to deliver twice, or not at all."""
    try:
        _runner().run_next()
    except Exception:
        # Celery would log the message too, which may quote a patient's data.
        log.exception("task_raised")


def _start_process(**_: object) -> None:
    try:
        _runner().prepare()
    except Exception as error:
        # No scan has been read yet, so the message quotes none.
        log.exception("process_cannot_start", reason=str(error))
        # Celery would carry on with a process that never reports. Its end brings in the supervisor.
        os.killpg(0, signal.SIGKILL)
    threading.Thread(target=_runner().stay_ready, daemon=True).start()


@cache
def _runner() -> Runner:
    settings = Settings()
    choice = try_out(settings.device)
    if choice.gpu_fault:
        log.warning("gpu_unusable", using="cpu", reason=choice.gpu_fault)
    return Runner(Backend(settings), current_app.conf.facescreen_name, choice)


def _set_up_logs(**_: object) -> None:
    """Any receiver stops Celery from putting in log handlers of its own."""
    logs.configure(Settings().log_level)


shared_task(name=queue.WORK)(work)
signals.worker_process_init.connect(_start_process)
signals.setup_logging.connect(_set_up_logs)
