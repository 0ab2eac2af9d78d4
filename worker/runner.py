"""What one pool process does: keep the models warm, and run jobs one at a time."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import structlog
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core import health, jobs, outcomes, releases, screenings
from app.core.access import SYSTEM
from app.core.backend import Backend
from app.core.jobs import Claim
from app.core.outcomes import Work
from models import pipeline
from models.bundle.contents import Bundle
from models.bundle.files import InvalidBundle, check_bundle, starter_bytes
from models.device import OUT_OF_MEMORY
from models.registration.registration import Registration
from models.result import Change, ModelManifest, Refusal, Refused, model_id
from models.subject import InvalidField, Subject, known_group
from worker.bundles import BUNDLES_KEPT, BundleCache

T = TypeVar("T")

REPORT_EVERY_S = 1
DATABASE_RETRY_S = 1
# Time for whatever else fills the GPU to finish, before the job is tried again.
GPU_RETRY_S = 2

log = structlog.get_logger()


class Runner:
    def __init__(self, backend: Backend, name: str) -> None:
        self._backend, self._name, self._pid = backend, name, os.getpid()
        self._bundles = BundleCache(self._fetch_bundle, backend.settings.device)
        self._computing = threading.Lock()
        self._described: set[str] = set()

    def prepare(self) -> None:
        """Offer the starter model, and warm those that a scan may need."""
        try:
            self._offer_starter()
        except Exception:
            log.exception("starter_unusable")
        for _ in range(BUNDLES_KEPT):
            self._warm_one_of(self._persist(releases.likely_ids))

    def _offer_starter(self) -> None:
        starter = starter_bytes()
        if not self._persist(lambda db: releases.is_checked(db, model_id(starter))):
            manifest = check_bundle(starter)
            self._persist(lambda db: self._add_starter(db, starter, manifest))

    def _add_starter(self, db: Session, starter: bytes, manifest: ModelManifest) -> None:
        starter_id = releases.add_checked(db, SYSTEM, starter, manifest)
        # Only on a first start, so that an upgrade never changes the active model.
        if self._backend.settings.on_sqlite and releases.active_id(db) is None:
            releases.activate(db, SYSTEM, starter_id, acknowledge_simulated=True)

    def stay_ready(self) -> None:
        """Report that this process is alive, and warm a new model before it is activated."""
        while True:
            try:
                with self._backend.transaction() as db:
                    active_id, likely_ids = releases.active_id(db), releases.likely_ids(db)
                    failed = active_id is not None and self._bundles.has_failed(active_id)
                    health.report_alive(db, self._name, self._pid, active_id if failed else None)
                self._warm_one_of(likely_ids)
            except Exception as error:
                log.warning("report_failed", error=type(error).__name__)
            time.sleep(REPORT_EVERY_S)

    def _warm_one_of(self, wanted: list[str]) -> None:
        """Load the first of these models that is cold, unless a job is running."""
        if (cold_id := self._bundles.next_cold(wanted)) and self._computing.acquire(blocking=False):
            try:
                self._bundle(cold_id)
            except Exception as error:
                # A bundle's faults quote nothing about a patient.
                log.error("model_unusable", model=cold_id, reason=str(error))
            finally:
                self._computing.release()

    def run_next(self) -> None:
        """Claim a job, compute outside any transaction, and store the outcome if the claim still holds."""
        with self._computing:
            if (claim := self._persist(self._claim)) is None:
                return
            subject = claim.screening_id or claim.change_id or claim.model_id
            with structlog.contextvars.bound_contextvars(request_id=claim.request_id, subject=subject):
                try:
                    log.info("job_ended", kind=claim.kind, ending=self._run(claim))
                except Exception as error:
                    log.exception("job_raised", kind=claim.kind)
                    self._recover(claim, error)

    def _run(self, claim: Claim) -> str:
        if claim.kind == "check":
            return self._check(claim)
        job = Computation(claim, self._bundle(claim.model_id), self._persist)
        try:
            return {"screen": job.screen, "compare": job.compare, "change": job.change}[claim.kind]()
        except Dropped:
            return "dropped"

    def _recover(self, claim: Claim, error: Exception) -> None:
        gpu_is_full = isinstance(error, OUT_OF_MEMORY) and not isinstance(error, MemoryError)
        fault: outcomes.Fault = "out_of_memory" if isinstance(error, OUT_OF_MEMORY) else "internal_error"
        if not gpu_is_full:
            self._persist(lambda db: outcomes.fail(db, claim, fault))
            # After any other CUDA error every later scan would fail too. Celery starts another process.
            os._exit(1)
        time.sleep(GPU_RETRY_S)
        if claim.kind == "check":
            # Giving up would reject the bundle, of which this says nothing.
            self._persist(lambda db: outcomes.postpone(db, claim))
        else:
            self._persist(lambda db: outcomes.fail(db, claim, fault))

    def _claim(self, db: Session) -> Claim | None:
        # This process is idle, so a claim in its name is one whose commit it never heard about.
        for claim in jobs.claims_of(db, self._name):
            if claim.pid == self._pid:
                outcomes.hand_back(db, claim)
        return jobs.claim(db, self._name, self._pid)

    def _check(self, claim: Claim) -> str:
        verdict: ModelManifest | str
        try:
            verdict = self._bundles.bundle(claim.model_id).manifest
        except InvalidBundle as error:
            verdict = str(error)
        self._persist(lambda db: outcomes.finish_check(db, claim, verdict))
        return "rejected" if isinstance(verdict, str) else "ready"

    def _bundle(self, release_id: str) -> Bundle:
        """Return a warm bundle. This version may say more of it than the one that stored its manifest."""
        bundle = self._bundles.bundle(release_id)
        if release_id not in self._described:
            self._persist(lambda db: releases.refresh(db, release_id, bundle.manifest))
            self._described.add(release_id)
        return bundle

    def _fetch_bundle(self, release_id: str) -> bytes:
        return self._persist(lambda db: releases.bundle_bytes(db, release_id))

    def _persist(self, step: Callable[[Session], T]) -> T:
        """Run a step in a transaction, waiting out a database outage. The job's time limit bounds this."""
        while True:
            try:
                with self._backend.transaction() as db:
                    return step(db)
            except OperationalError as error:
                log.warning("database_unreachable", error=type(error.orig).__name__)
                time.sleep(DATABASE_RETRY_S)


class Persist(Protocol):
    """Runs a step in a transaction of its own."""

    def __call__(self, step: Callable[[Session], T]) -> T: ...


class Dropped(Exception):
    """The scan has been erased, or the job has gone to another worker."""


@dataclass(frozen=True)
class Computation:
    claim: Claim
    bundle: Bundle
    persist: Persist

    def screen(self) -> str:
        work = self._need(lambda db: outcomes.work_for(db, self.claim))
        # With a stored registration too: the 3D view and the pictures show the scan itself.
        name, scan = self._scan(work)
        recalled = self._recall(work)
        outcome = pipeline.screen(
            scan,
            work.details.subject,
            self.bundle,
            work.details.hints,
            name=name,
            threshold=work.threshold,
            registration=recalled,
        )
        if recalled is None and outcome.registration:
            self._keep(work, outcome.registration)
        self._need(lambda db: outcomes.finish(db, self.claim, outcome))
        return "scored" if outcome.result else "refused"

    def compare(self) -> str:
        """Find whether another model would flag a screening. Nothing is described or drawn."""
        work = self._need(lambda db: outcomes.work_for(db, self.claim))
        try:
            assessment = pipeline.score(self._registration(work), self._subject(work), self.bundle)
            flagged = assessment.headline.percentile >= work.threshold
        except Refused:
            flagged = None
        self._need(lambda db: outcomes.finish_comparison(db, self.claim, flagged))
        return "refused" if flagged is None else "scored"

    def change(self) -> str:
        from models import visits

        before, after = self._need(lambda db: outcomes.visits_for(db, self.claim))
        answer: Change | Refusal
        try:
            answer, files = visits.change(
                self._registration(before),
                self._subject(before),
                self._registration(after),
                self._subject(after),
                self.bundle,
            )
        except Refused as refused:
            answer, files = refused.refusal, {}
        self._need(lambda db: outcomes.finish_change(db, self.claim, answer, files))
        return "scored" if isinstance(answer, Change) else "refused"

    def _registration(self, work: Work) -> Registration:
        """Return a stored registration, or else make and store one. Raises Refused."""
        if (registration := self._recall(work)) is None:
            name, scan = self._scan(work)
            registration = pipeline.register(scan, self.bundle, work.details.hints, name)
            self._keep(work, pipeline.remember(registration, work.details.hints, self.bundle))
        return registration

    def _recall(self, work: Work) -> Registration | None:
        recalled = (pipeline.recall(each, work.details.hints, self.bundle) for each in work.registrations)
        return next((each for each in recalled if each is not None), None)

    def _keep(self, work: Work, registration: bytes) -> None:
        self.persist(lambda db: outcomes.keep_registration(db, self.claim, work, registration))

    def _scan(self, work: Work) -> tuple[str, bytes]:
        extension, scan = self._need(lambda db: screenings.stored_scan(db, work.screening_id))
        return f"scan{extension}", scan

    def _subject(self, work: Work) -> Subject:
        """Return the subject of an earlier screening, without a group that this model does not have."""
        subject = work.details.subject
        try:
            return replace(subject, group=known_group(subject.group, self.bundle.manifest))
        except InvalidField:
            return replace(subject, group=None)

    def _need(self, step: Callable[[Session], T | None]) -> T:
        if not (found := self.persist(step)):
            raise Dropped
        return found
