"""What one pool process does: keep the active model warm, and run jobs one at a time."""

import os
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import structlog
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core import health, jobs, outcomes, releases
from app.core.access import SYSTEM
from app.core.backend import Backend
from app.core.jobs import Claim
from models.bundle import Bundle, InvalidBundle, check_bundle, load_bundle, starter_bytes
from models.device import choose
from models.pipeline import screen, warm_up
from models.result import ModelManifest, model_id

T = TypeVar("T")

# The active model, the one before it with jobs still waiting, and one under comparison.
BUNDLES_KEPT = 3
WATCH_S = 0.25
REPORTS_PER_LEASE = 5
DATABASE_RETRY_S = 1

log = structlog.get_logger()


class Runner:
    def __init__(self, backend: Backend, name: str) -> None:
        self._backend, self._name, self._pid = backend, name, os.getpid()
        self._bundle = lru_cache(BUNDLES_KEPT)(self._load)
        self._computing = threading.Lock()
        self._warm_id: str | None = None

    def prepare(self) -> None:
        """Offer the starter model, and warm the active one."""
        starter = starter_bytes()
        if not self._persist(lambda db: releases.is_checked(db, model_id(starter))):
            manifest = check_bundle(starter)
            self._persist(lambda db: self._add_starter(db, starter, manifest))
        self._warm(self._persist(releases.active_id))

    def _add_starter(self, db: Session, starter: bytes, manifest: ModelManifest) -> None:
        starter_id = releases.add_checked(db, SYSTEM, starter, manifest)
        # Only on a first start, so that an upgrade never changes the active model.
        if self._backend.settings.on_sqlite and releases.active_id(db) is None:
            releases.activate(db, SYSTEM, starter_id, acknowledge_simulated=True)

    def stay_ready(self) -> None:
        """Report that this process is alive, and warm a newly activated model before a scan needs it."""
        report_at = 0.0
        while True:
            try:
                with self._backend.reading() as db:
                    active_id = releases.active_id(db)
                if self._warm(active_id) or time.monotonic() >= report_at:
                    with self._backend.transaction() as db:
                        health.report_alive(db, self._name, self._pid, self._warm_id)
                    report_at = time.monotonic() + self._backend.settings.lease_s / REPORTS_PER_LEASE
            except Exception as error:
                log.warning("report_failed", error=type(error).__name__)
                time.sleep(DATABASE_RETRY_S)
            time.sleep(WATCH_S)

    def _warm(self, active_id: str | None) -> bool:
        """Warm this model, unless that is done or a job is running. Return whether it was tried."""
        if active_id is None or active_id == self._warm_id or not self._computing.acquire(blocking=False):
            return False
        try:
            warm_up(self._bundle(active_id))
        except Exception:
            log.exception("warm_up_failed", model=active_id)
        finally:
            self._warm_id = active_id
            self._computing.release()
        return True

    def run_next(self) -> None:
        """Claim a job, compute outside any transaction, and store the outcome if the claim still holds."""
        with self._computing:
            if (claim := self._persist(self._claim)) is None:
                return
            subject = claim.screening_id or claim.model_id
            with structlog.contextvars.bound_contextvars(request_id=claim.request_id, subject=subject):
                try:
                    ending = self._check(claim) if claim.kind == "check" else self._screen(claim)
                except Exception as error:
                    log.exception("job_raised", kind=claim.kind)
                    fault: outcomes.Fault = (
                        "out_of_memory" if isinstance(error, MemoryError) else "internal_error"
                    )
                    self._persist(lambda db: outcomes.fail(db, claim, fault))
                else:
                    log.info("job_ended", kind=claim.kind, ending=ending)

    def _claim(self, db: Session) -> Claim | None:
        # This process is idle, so a claim in its name is one whose commit it never heard about.
        for claim in jobs.claims_of(db, self._name):
            if claim.pid == self._pid:
                outcomes.hand_back(db, claim)
        return jobs.claim(db, self._name, self._pid)

    def _screen(self, claim: Claim) -> str:
        if (work := self._persist(lambda db: outcomes.work_for(db, claim))) is None:
            return "dropped"
        outcome = screen(
            work.scan,
            work.details.subject,
            self._bundle(claim.model_id),
            name=f"scan{work.extension}",
            units=work.details.units,
            landmarks=work.details.landmarks,
            threshold=work.threshold,
        )
        if not self._persist(lambda db: outcomes.finish(db, claim, outcome)):
            return "dropped"
        return "scored" if outcome.result else "refused"

    def _check(self, claim: Claim) -> str:
        verdict: ModelManifest | str
        try:
            verdict = check_bundle(self._persist(lambda db: releases.bundle_bytes(db, claim.model_id)))
        except InvalidBundle as error:
            verdict = str(error)
        self._persist(lambda db: outcomes.finish_check(db, claim, verdict))
        return "rejected" if isinstance(verdict, str) else "ready"

    def _load(self, release_id: str) -> Bundle:
        bundle = self._persist(lambda db: releases.bundle_bytes(db, release_id))
        return load_bundle(bundle, choose(self._backend.settings.device))

    def _persist(self, step: Callable[[Session], T]) -> T:
        """Run a step in a transaction, waiting out a database outage. The job's time limit bounds this."""
        while True:
            try:
                with self._backend.transaction() as db:
                    return step(db)
            except OperationalError as error:
                log.warning("database_unreachable", error=type(error.orig).__name__)
                time.sleep(DATABASE_RETRY_S)
