"""A typed client for the service. It imports nothing of the service or the science.

with Client("http://127.0.0.1:8000", key) as client:
    screening = client.screen("face.obj", age=7.5, sex="female")
"""

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import uuid4

import httpx

from facescreen.documents import Decision, Erasure, PastReview, Screening, Status
from facescreen.results import Change, Point

__all__ = ["Change", "Client", "Screening", "ServiceError", "Unreachable"]

Source = str | Path | bytes

# Shorter than the minute after which proxies commonly drop a silent connection.
LONG_POLL_S = 25
TIMEOUT_S = 120
MAX_RETRY_DELAY_S = 30
# An upload that stalled, and a gateway that lost the service.
PASSING_FAULTS = (408, 502, 504)


class _Stated(TypedDict, total=False):
    age: float | str | None
    birth_date: date | str | None
    capture_date: date | str | None
    sex: str
    group: str | None
    units: str | None
    mirrored: bool | None
    leave_out: Sequence[str] | None
    landmarks: Source | None
    idempotency_key: str | None


class Details(_Stated, total=False):
    patient_ref: str | None


class Corrections(_Stated, total=False):
    points: Mapping[str, Point | None] | None
    strokes: Sequence[Mapping[str, object]] | None
    clear: Sequence[str] | None


class ServiceError(Exception):
    """The service said no. For a 422, `fields` says what is wrong with each field."""

    def __init__(self, status: int, detail: str, fields: dict[str, str]) -> None:
        super().__init__(status, detail, fields)
        self.status, self.detail, self.fields = status, detail, fields

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


class Unreachable(ConnectionError):
    """The service did not answer, even after the retries."""


class Client:
    """Retries through a lost connection, a full queue or an outage. A retry never doubles a screening."""

    def __init__(self, url: str, key: str, *, retries: int = 4) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("Give the service's address with its scheme, such as http://127.0.0.1:8000.")
        headers = {"Authorization": f"Bearer {key.strip()}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT_S)
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, scan: Source, **details: Unpack[Details]) -> Screening:
        """Send a scan (a path, or its bytes) with `sex`, and `age` or both dates. It returns once queued."""
        return self._post_form("/v1/screenings", {"scan": scan, **details})

    def screen(self, scan: Source, *, timeout_s: float = 300, **details: Unpack[Details]) -> Screening:
        """Submit a scan, and return the screening when it is scored, refused or failed."""
        return self.wait(self.submit(scan, **details).id, timeout_s)

    def rescore(self, screening_id: str, **corrections: Unpack[Corrections]) -> Screening:
        """Queue the stored scan again, with the active model. That supersedes its current screening."""
        return self._post_form(_path(screening_id, "rescore"), dict(corrections))

    def correct_reference(self, screening_id: str, patient_ref: str | None) -> Screening:
        """Correct a mistyped patient reference, on every screening of the scan."""
        return _screening(self._request("PATCH", _path(screening_id), json={"patient_ref": patient_ref}))

    def get(self, screening_id: str) -> Screening:
        return _screening(self._request("GET", _path(screening_id)))

    def wait(self, screening_id: str, timeout_s: float = 300) -> Screening:
        """Return the screening once it has ended. On TimeoutError it is still in the queue."""
        deadline = time.monotonic() + timeout_s
        while True:
            reply = self._request("GET", _path(screening_id), headers=_waiting_until(deadline))
            if (screening := _screening(reply)).finished:
                return screening
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"Screening {screening.id} is still {screening.status} after {timeout_s:g} s."
                )

    def screenings(
        self,
        *,
        status: Status | None = None,
        flagged: bool | None = None,
        reviewed: bool | None = None,
        superseded: bool | None = None,
        patient_ref: str | None = None,
        search: str | None = None,
    ) -> Iterator[Screening]:
        """Yield the clinic's screenings, newest first, fetching pages as they are needed."""
        wanted = {"status": status, "flagged": flagged, "reviewed": reviewed, "patient_ref": patient_ref}
        wanted |= {"superseded": superseded, "search": search}
        query = {name: value for name, value in wanted.items() if value is not None}
        while True:
            page = self._request("GET", "/v1/screenings", params=query).json()
            yield from (Screening.model_validate(item, extra="allow") for item in page["items"])
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def visits(self, screening_id: str) -> list[Screening]:
        """Return the current screening of each of this patient's scans, earliest first."""
        items = self._request("GET", _path(screening_id, "visits")).json()["items"]
        return [Screening.model_validate(item, extra="allow") for item in items]

    def change(self, screening_id: str, since: str, timeout_s: float = 300) -> Change:
        """Return what has changed since the earlier visit whose screening is `since`."""
        return Change.model_validate_json(
            self.download_change(screening_id, since, "change", timeout_s), extra="allow"
        )

    def download_change(self, screening_id: str, since: str, name: str, timeout_s: float = 300) -> bytes:
        """Return change.pdf, change-front.png, change-side.png or change.ply."""
        deadline, path = time.monotonic() + timeout_s, _path(screening_id, name)
        while True:
            reply = self._request("GET", path, params={"since": since}, headers=_waiting_until(deadline))
            if reply.status_code != httpx.codes.ACCEPTED:
                return reply.content
            if time.monotonic() >= deadline:
                raise TimeoutError(f"The change is still being computed after {timeout_s:g} s.")

    def download(self, screening_id: str, name: str) -> bytes:
        """Return one of the screening's `files`, or report.pdf, fhir.json, phenopacket.json or scan."""
        return self._request("GET", _path(screening_id, name)).content

    def review(
        self,
        screening_id: str,
        decision: Decision,
        note: str = "",
        accepted: Sequence[str] = (),
        rejected: Sequence[str] = (),
        *,
        present: Sequence[str] = (),
        absent: Sequence[str] = (),
        if_match: str | None = None,
    ) -> Screening:
        """Record a decision. With the `etag` that you read as `if_match`, a later decision gives a 412."""
        terms = {"accepted": accepted, "rejected": rejected, "present": present, "absent": absent}
        review = {"decision": decision, "note": note} | {
            name: list(ids) for name, ids in terms.items() if ids
        }
        path = _path(screening_id, "review")
        return _screening(self._request("POST", path, json=review, headers=_if_match(if_match)))

    def reviews(self, screening_id: str) -> list[PastReview]:
        """Return every decision on any screening of the scan, newest first."""
        items = self._request("GET", _path(screening_id, "reviews")).json()["items"]
        return [PastReview.model_validate(item, extra="allow") for item in items]

    def erasure(self, screening_id: str) -> Erasure:
        """Return what `erase` would remove."""
        reply = self._request("GET", _path(screening_id, "erasure"))
        return Erasure.model_validate_json(reply.content, extra="allow")

    def erase(self, screening_id: str, *, if_match: str | None = None) -> None:
        """Erase the scan and every screening of it. `if_match` takes the `etag` of its `erasure`."""
        self._request("DELETE", _path(screening_id), headers=_if_match(if_match))

    def _post_form(self, path: str, given: dict[str, Any]) -> Screening:
        headers = {"Idempotency-Key": given.pop("idempotency_key", None) or str(uuid4())}
        given = {name: value for name, value in given.items() if value is not None}
        files = {name: _upload(name, given.pop(name)) for name in ("scan", "landmarks") if name in given}
        fields = {name: _field(name, value) for name, value in given.items()}
        return _screening(self._request("POST", path, headers=headers, data=fields, files=files))

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        attempt = 0
        while True:
            last, delay_s = attempt == self._retries, 0.5 * 2**attempt
            try:
                reply = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                if last:
                    raise Unreachable(
                        f"Cannot reach the service at {self._http.base_url}: {error}"
                    ) from error
            else:
                if reply.is_success:
                    return reply
                retry_after = reply.headers.get("Retry-After", "")
                if last or not (retry_after or reply.status_code in PASSING_FAULTS):
                    raise _service_error(reply)
                delay_s = int(retry_after) if retry_after.isdecimal() else delay_s
            time.sleep(min(delay_s, MAX_RETRY_DELAY_S))
            attempt += 1


def _path(*parts: str) -> str:
    return "/v1/screenings/" + "/".join(quote(part, safe="") for part in parts)


def _waiting_until(deadline: float) -> dict[str, str]:
    return {"Prefer": f"wait={math.ceil(min(max(deadline - time.monotonic(), 0), LONG_POLL_S))}"}


def _if_match(etag: str | None) -> dict[str, str]:
    return {"If-Match": etag} if etag else {}


def _field(name: str, value: Any) -> str:
    if name in ("points", "strokes"):
        return json.dumps(value)
    if name in ("leave_out", "clear") and not isinstance(value, str):
        return ",".join(value)
    return str(value)


def _upload(field: str, source: Source) -> tuple[str, bytes]:
    """Return a name and the content. Of the file's name, which may be a patient's, only the end is sent."""
    if isinstance(source, bytes):
        return field, source
    return field + Path(source).suffix, Path(source).read_bytes()


def _screening(reply: httpx.Response) -> Screening:
    return Screening.model_validate_json(reply.content, extra="allow")  # A newer service may add fields.


def _service_error(reply: httpx.Response) -> ServiceError:
    if reply.headers.get("Content-Type") != "application/problem+json":
        return ServiceError(reply.status_code, f"HTTP {reply.status_code} {reply.reason_phrase}", {})
    problem = reply.json()
    fields = {error["field"]: error["message"] for error in problem.get("errors", [])}
    return ServiceError(reply.status_code, problem["detail"], fields)
