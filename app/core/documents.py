"""What the service says of its lists and models."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from facescreen.documents import Screening
from models.result import ModelManifest, Plain


class Page(Plain):
    items: list[Screening]
    next_cursor: str | None = Field(description="Send it as `cursor` for the next page. Null on the last.")
    previous_cursor: str | None = Field(description="The same for the page before. Null on the first.")
    total: int | None = Field(default=None, description="With `count`: how many are on all pages.")
    offset: int | None = Field(default=None, description="With `count`: how many are on earlier pages.")
    exact: int | None = Field(default=None, description="With `count`: how many have `search` as reference.")
    hidden: int | None = Field(
        default=None, description="With `count`: matches of `search` or `patient_ref` that a filter hides."
    )


class CountedPage(Page):
    total: int
    offset: int
    exact: int
    hidden: int


class Release(Plain):
    """A model that the service holds."""

    id: str
    status: Literal["checking", "ready", "rejected", "active"]
    reason: str | None = Field(description="Why it was rejected.")
    manifest: ModelManifest | None = Field(description="Present once the bundle has passed its checks.")
    threshold: float | None = Field(description="The threshold of its latest activation.")
    created_at: datetime
    activated_at: datetime | None


class Comparison(Plain):
    """How recent screenings would change under another model or threshold, as counts."""

    model_id: str
    threshold: float
    status: Literal["running", "done"]
    created_at: datetime
    total: int
    still_flagged: int
    newly_flagged: int
    no_longer_flagged: int
    still_unflagged: int
    newly_refused: int
    newly_scored: int = Field(description="Refused before; scored now, and not flagged.")
    still_refused: int
    skipped: int = Field(description="Outside the model's ages, erased meanwhile, or failed.")
