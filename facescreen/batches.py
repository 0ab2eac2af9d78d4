"""Screens every row of a manifest into a folder, and gives each an outcome."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from facescreen.documents import Screening
from facescreen.local import Request, screen_file, write_files
from models.cohort import parallel
from models.cohort.manifest import Entry, LeftOut
from models.cohort.sources import PROCESS_DIED, ModelSource, internal_error
from models.result import SCORERS, ModelRef, Refusal, Result
from models.subject import InvalidField
from models.tables.writing import write_csv

RESULTS_FILE = "results.csv"
# File systems allow 255 bytes, and Windows little more for a whole path.
MAX_FOLDER_BYTES = 100
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]+|[. ]+$|^(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.I
)
COLUMNS = (
    "id", "status", "flagged", "percentile", "score", "threshold", "age", "sex",
    *(f"{name}_percentile" for name in SCORERS), "top_region", "findings", "coverage", "units", "advice",
    "refusal_code", "refusal_message", "model_id", "model_reference", "row", "scan", "folder",
)  # fmt: skip


@dataclass(frozen=True)
class Job:
    row: Entry | LeftOut
    folder: Path | None  # None for a repeated id, whose folder is the first row's.


@dataclass(frozen=True)
class Line:
    """One row's outcome."""

    job: Job
    result: Result | None
    refusal: Refusal | None

    @property
    def status(self) -> str:
        if self.refusal is None:
            return "scored"
        return "failed" if self.refusal.code == PROCESS_DIED.code else "refused"


def plan(rows: Sequence[Entry | LeftOut], out: Path) -> list[Job]:
    """Give each id a folder of its own directly under `out`: its own name, where that is safe."""
    jobs, ids, taken = [], set(), {RESULTS_FILE}
    encoding = sys.getfilesystemencoding()  # Outside a UTF-8 locale, some letters cannot be in a file's name.
    for row in rows:
        name = row.id.encode(encoding, "replace")[:MAX_FOLDER_BYTES].decode(encoding, "ignore")
        name = _UNSAFE.sub("_", name)
        # Many file systems ignore letter case.
        while name != row.id or name.casefold() in taken:
            name += "-" + hashlib.sha256(row.id.encode()).hexdigest()[:8]
            if name.casefold() not in taken:
                break
        jobs.append(Job(row, None if row.id in ids else out / name))
        ids.add(row.id)
        taken.add(name.casefold())
    return jobs


def run(jobs: Sequence[Job], model: ModelSource, threshold: float, processes: int | None) -> Iterator[Line]:
    """Yield each job's outcome as it finishes."""
    for index, line in parallel.each(partial(_screen, model, threshold), jobs, processes):
        yield line or _unscreened(jobs[index], PROCESS_DIED, model.load().manifest.ref)


def _screen(model: ModelSource, threshold: float, job: Job) -> Line:
    entry, bundle = job.row, model.load()
    if isinstance(entry, LeftOut):
        return _unscreened(job, entry.refusal, bundle.manifest.ref)
    request = Request(entry.id, entry.scan, entry.subject, entry.units, entry.landmarks, threshold)
    try:
        screening, files = screen_file(request, bundle)
    except InvalidField as error:
        refusal = Refusal(code=f"invalid_{error.field}", message=error.message)
        return _unscreened(job, refusal, bundle.manifest.ref)
    except Exception as error:  # One scan must not end a run of thousands.
        return _unscreened(job, internal_error(error), bundle.manifest.ref)
    if job.folder:
        write_files(job.folder, screening.model_dump_json(indent=2), files)
    return Line(job, screening.result, screening.refusal)


def _unscreened(job: Job, reason: Refusal, model: ModelRef) -> Line:
    """Such a row may have no age or sex, so its document has the usual fields but most are null."""
    line = Line(job, None, reason)
    if job.folder:
        document = dict.fromkeys(Screening.model_fields) | {
            "id": job.row.id,
            "status": line.status,
            "refusal" if line.status == "refused" else "failure": reason.model_dump(),
            "model": model.model_dump(),
            "files": [],
        }
        write_files(job.folder, json.dumps(document, indent=2, ensure_ascii=False), {})
    return line


def write_results(path: Path, lines: Sequence[Line], model: ModelRef) -> None:
    rows = (_cells(line, model) for line in sorted(lines, key=lambda line: line.job.row.row.number))
    write_csv(path, COLUMNS, ([cells.get(column, "") for column in COLUMNS] for cells in rows))


def _cells(line: Line, model: ModelRef) -> dict[str, object]:
    row = line.job.row
    cells: dict[str, object] = {
        "id": row.id,
        "status": line.status,
        "model_id": model.id,
        "model_reference": model.reference,
        "row": row.row.number,
        "scan": row.row["scan"],
        "folder": line.job.folder.name if line.job.folder else "",
    }
    if isinstance(row, Entry):
        cells |= {"age": row.subject.age_years, "sex": row.subject.sex}
    if line.refusal:
        cells |= {"refusal_code": line.refusal.code, "refusal_message": line.refusal.message}
    return cells | (_result_cells(line.result) if line.result else {})


def _result_cells(result: Result) -> dict[str, object]:
    outlier = result.outlier
    return {
        "flagged": str(outlier.flagged).lower(),
        "percentile": round(outlier.percentile, 3),
        "score": round(outlier.score, 3),
        "threshold": outlier.threshold,
        **{f"{name}_percentile": round(score.percentile, 3) for name, score in result.scorers.items()},
        "top_region": result.regions[0].name if result.regions else "",
        "findings": "; ".join(f"{finding.label} ({finding.id})" for finding in result.findings),
        "coverage": result.quality.coverage,
        "units": result.quality.units,
        "advice": " ".join(advice.message for advice in result.quality.advice),
    }
