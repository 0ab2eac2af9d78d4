"""Create the tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

revision = "0001"
down_revision = None

TEXT = sa.Text()
TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _access()
    _models()
    _screenings()
    _work()
    _audit()


def _access() -> None:
    op.create_table(
        "api_keys",
        _key("id"),
        *_required(digest=TEXT, role=TEXT, created_at=TIME),
        *_optional(clinic=TEXT, label=TEXT, revoked_at=TIME),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "accounts",
        _key("id"),
        *_required(name=TEXT, password_hash=TEXT, role=TEXT, created_at=TIME),
        *_optional(clinic=TEXT, disabled_at=TIME),
        sa.UniqueConstraint("name"),
    )
    op.create_table("sessions", _key("digest"), _link("account_id", "accounts"), *_required(expires_at=TIME))
    op.create_table(
        "sign_in_attempts", _key("id", SERIAL), *_required(name_digest=TEXT, address=TEXT, at=TIME)
    )
    _indexes("sign_in_attempts", "name_digest", "address")


def _models() -> None:
    op.create_table(
        "releases",
        _key("id"),
        *_required(created_at=TIME),
        *_optional(reason=TEXT, manifest=sa.JSON(), bundle=sa.LargeBinary()),
    )
    op.create_table(
        "activations",
        _key("id", SERIAL),
        _link("model_id", "releases"),
        *_required(threshold=sa.Double(), at=TIME),
    )
    op.create_table(
        "comparisons",
        _key("id"),
        _link("model_id", "releases"),
        *_required(threshold=sa.Double(), created_at=TIME, total=sa.Integer(), counts=sa.JSON()),
    )


def _screenings() -> None:
    op.create_table("scans", _key("id"), *_required(created_at=TIME, extension=TEXT, packed=sa.LargeBinary()))
    _indexes("scans", "created_at")
    op.create_table(
        "screenings",
        _key("id"),
        _link("scan_id", "scans", "CASCADE"),
        _link("model_id", "releases"),
        *_required(clinic=TEXT, created_at=TIME, status=TEXT, urgency=sa.Integer(), files=sa.JSON()),
        *_required(age_years=sa.Double(), sex=TEXT, reference=TEXT, threshold=sa.Double()),
        *_required(software_version=TEXT),
        *_optional(flagged=sa.Boolean(), rescored_from=TEXT, patient_ref=TEXT, patient_key=TEXT, units=TEXT),
        *_optional(capture_date=sa.Date(), idempotency_key=TEXT, fingerprint=TEXT),
        *_optional(finished_at=TIME, reviewed_at=TIME),
        *_optional(refusal=sa.JSON(), failure=sa.JSON(), result=sa.JSON(), landmarks=sa.LargeBinary()),
    )
    op.create_index(None, "screenings", ["clinic", "idempotency_key"], unique=True)
    _indexes("screenings", "created_at", "scan_id", "clinic created_at id")
    _indexes("screenings", *(f"clinic {name} created_at id" for name in ("urgency", "status", "patient_key")))
    _indexes("screenings", *(f"clinic {name} urgency created_at id" for name in ("status", "flagged")))
    op.create_index(
        "ix_screenings_unreviewed",
        "screenings",
        ["clinic", "urgency", "created_at", "id"],
        postgresql_where=sa.text("reviewed_at IS NULL"),
        sqlite_where=sa.text("reviewed_at IS NULL"),
    )
    op.create_table(
        "files",
        _link("screening_id", "screenings", "CASCADE"),
        *_required(name=TEXT, packed=sa.LargeBinary()),
        sa.PrimaryKeyConstraint("screening_id", "name"),
    )
    op.create_table(
        "reviews",
        _key("id", SERIAL),
        _link("screening_id", "screenings", "CASCADE"),
        *_required(review=sa.JSON()),
    )
    _indexes("reviews", "screening_id")
    if op.get_bind().dialect.name == "postgresql":
        # These are compressed already, so Postgres need not try.
        for table in ("scans", "files"):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN packed SET STORAGE EXTERNAL")


def _work() -> None:
    op.create_table(
        "jobs",
        _key("id"),
        _link("model_id", "releases"),
        _link("screening_id", "screenings", "CASCADE", nullable=True),
        _link("comparison_id", "comparisons", "CASCADE", nullable=True),
        *_required(kind=TEXT, lane=TEXT, turn=sa.BigInteger(), created_at=TIME, attempts=sa.Integer()),
        *_optional(request_id=TEXT, token=TEXT, worker=TEXT, pid=sa.Integer()),
        *_optional(claimed_at=TIME, lease_until=TIME),
    )
    _indexes("jobs", "lane", "turn", "screening_id")
    op.create_table(
        "workers",
        _key("name"),
        _key("pid", sa.Integer()),
        *_required(seen_at=TIME),
        *_optional(unusable_model_id=TEXT),
    )
    op.create_table("webhooks", _key("id"), *_required(clinic=TEXT, url=TEXT, secret=TEXT, created_at=TIME))
    op.create_table(
        "deliveries",
        _key("id"),
        _link("webhook_id", "webhooks", "CASCADE"),
        _link("screening_id", "screenings", "CASCADE"),
        *_required(status=TEXT, attempts=sa.Integer(), due_at=TIME),
    )
    _indexes("deliveries", "webhook_id", "screening_id", "due_at")
    op.create_table("tallies", _key("name"), _key("label"), *_required(value=sa.Double()))


def _audit() -> None:
    op.create_table(
        "audit_events",
        _key("id", SERIAL),
        *_required(at=TIME, actor=TEXT, action=TEXT),
        *_optional(clinic=TEXT, subject=TEXT, detail=TEXT, request_id=TEXT),
    )
    _indexes("audit_events", "actor", "subject")
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'The audit trail is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change()"
        )
    else:
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit_events "
                "BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END"
            )


def _key(name: str, kind: TypeEngine[Any] = TEXT) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


def _link(name: str, table: str, ondelete: str | None = None, nullable: bool = False) -> sa.Column[str]:
    return sa.Column(name, TEXT, sa.ForeignKey(f"{table}.id", ondelete=ondelete), nullable=nullable)


def _required(**kinds: TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _indexes(table: str, *indexes: str) -> None:
    for columns in indexes:
        op.create_index(None, table, columns.split())
