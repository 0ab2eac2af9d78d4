"""The Celery application and its one task."""

import threading
from functools import cache

import structlog
from celery import Celery, signals

from app.core import queue
from app.core.backend import Backend
from app.core.settings import Settings
from worker.runner import Runner

# Celery gives a new pool process 4 s. Ours loads a model first, perhaps on a busy machine.
START_TIMEOUT_S = 300


def create_celery(settings: Settings, name: str) -> Celery:
    """Return the application. Connections, threads and torch's work all wait until after the fork."""
    celery = queue.celery_app(settings)
    celery.conf.update(
        worker_concurrency=settings.worker_processes,
        worker_proc_alive_timeout=START_TIMEOUT_S,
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

    @cache
    def runner() -> Runner:
        return Runner(Backend(settings), name)

    def start_process(**_: object) -> None:
        runner().prepare()
        threading.Thread(target=runner().stay_ready, daemon=True).start()

    def work() -> None:
        """Do the job whose turn it is, if any. Safe to deliver twice, or not at all."""
        try:
            runner().run_next()
        except Exception:
            # Celery would log the message too, which may quote a patient's data.
            structlog.get_logger().exception("task_raised")

    celery.task(work, name=queue.WORK)
    signals.worker_process_init.connect(start_process, weak=False)
    # Any receiver stops Celery from replacing our log handlers.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    return celery
