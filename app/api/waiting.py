"""`Prefer: wait=N` (RFC 7240): holding a reply until the screening ends."""

import re
import time
from contextlib import suppress
from typing import Annotated

import anyio
from fastapi import Header, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import SQLAlchemyError

from app.core import screenings
from app.core.access import Caller
from app.core.backend import Backend
from app.core.errors import NotFound
from facescreen.documents import UNFINISHED, Screening

MAX_WAIT_S = 120
# Each look waits this part of the time already spent, so the reply is late by a few percent at most.
POLL_FRACTION = 0.04
MIN_POLL_S = 0.04

Prefer = Annotated[
    str,
    Header(description=f"`wait=N` holds the reply until the screening ends, for N s ({MAX_WAIT_S} at most)."),
]

_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]{1,9})', re.IGNORECASE)


async def awaited(
    backend: Backend, caller: Caller, screening: Screening, prefer: str, response: Response
) -> Screening:
    """Return the screening as it stands once it has ended or the wait is over. No thread is held."""
    asked = _WAIT.search(prefer)
    if asked is None:
        return screening
    wait_s, start = min(int(asked[1]), MAX_WAIT_S), time.monotonic()
    response.headers["Preference-Applied"] = f"wait={wait_s}"
    while not screening.finished and (spent_s := time.monotonic() - start) < wait_s:
        await anyio.sleep(min(max(MIN_POLL_S, POLL_FRACTION * spent_s), wait_s - spent_s))
        # The screening is stored, so an outage now must not read as a failure to accept it.
        with suppress(SQLAlchemyError):
            screening = await run_in_threadpool(_refreshed, backend, caller, screening)
    return screening


def _refreshed(backend: Backend, caller: Caller, screening: Screening) -> Screening:
    with backend.reading() as db:
        status = screenings.statuses(db, caller, [screening.id]).get(screening.id)
    if status is None:
        raise NotFound("The screening was erased before it ended.")
    if status in UNFINISHED:
        return screening.model_copy(update={"status": status})
    with backend.transaction() as db:
        return screenings.read(db, caller, screening.id)
