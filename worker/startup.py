"""When to give up on a worker that has never been ready, and what to say."""

import time

from app.core.errors import ServiceError
from app.core.settings import ENV_PREFIX, Settings
from worker.celery_process import BAD_SETTINGS

# One try, and two more in case the fault was a passing one.
MAX_STARTS = 3


class CannotStart(ServiceError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The worker cannot start: {reason}")


class Startup:
    def __init__(self, settings: Settings) -> None:
        self._limit_s, self._began, self._exits = settings.start_limit_s, time.monotonic(), 0

    def note_exit(self, code: int) -> None:
        self._exits += 1
        if code == BAD_SETTINGS:
            raise CannotStart("a setting is wrong or a package is missing. The log above says which.")
        if self._exits >= MAX_STARTS:
            raise CannotStart(f"it stopped {MAX_STARTS} times while it was starting. The log above says why.")

    def is_overdue(self) -> bool:
        return time.monotonic() - self._began > self._limit_s

    def overdue(self, obstacle: str) -> CannotStart:
        advice = f"If this machine is only slow, raise {ENV_PREFIX}START_LIMIT_S."
        return CannotStart(f"after {self._limit_s:g} s, {obstacle}. {advice}")
