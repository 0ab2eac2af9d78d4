"""Logs as one JSON object a line. They hold ids and codes: never patient data or file names."""

import logging
import sys
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor

# At the level of information these report every query, request, message or font table.
TALKATIVE = ("alembic", "celery", "kombu", "httpx", "httpcore", "fontTools", "fpdf", "uvicorn")
# These quote the files and text they are given, at every level.
SILENCED = ("python_multipart", "trimesh", "fpdf", "uvicorn.access")


def configure(level: str) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _exception_without_message,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(), foreign_pre_chain=shared
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.getLogger().level))
    for name in SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def request_id() -> str | None:
    """Return the id of the request being served, or of the one that asked for the running job."""
    return structlog.contextvars.get_contextvars().get("request_id")


def _exception_without_message(_: object, __: str, event: EventDict) -> EventDict:
    """Keep an exception's type and stack. Its message may quote a patient's data."""
    raised = event.pop("exc_info", None)
    error = sys.exception() if raised is True else raised[1] if isinstance(raised, tuple) else raised
    if isinstance(error, BaseException):
        event["error"] = type(error).__name__
        event["stack"] = [
            f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
        ]
    return event
