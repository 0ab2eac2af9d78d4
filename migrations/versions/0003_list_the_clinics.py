"""List the clinics, and add key owners, single sign-on and who made each activation."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text()
TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _list_clinics()
    _add_columns()
    _create_tables()
    _name_who_activated()


def _list_clinics() -> None:
    """List every name in use exactly as it is. Names that differ only in case were apart, and stay so."""
    op.create_table(
        "clinics", sa.Column("name", TEXT, primary_key=True), sa.Column("created_at", TIME, nullable=False)
    )
    uses = " UNION ALL ".join(
        f"SELECT clinic, created_at FROM {table} WHERE clinic IS NOT NULL"
        for table in ("api_keys", "accounts", "webhooks", "screenings")
    )
    op.execute(
        f"INSERT INTO clinics (name, created_at) SELECT clinic, min(created_at) FROM ({uses}) AS uses "
        "GROUP BY clinic"
    )


def _add_columns() -> None:
    # SQLite takes a foreign key only as part of the new column, which Alembic would add apart.
    op.execute(
        "ALTER TABLE api_keys ADD COLUMN owner_id TEXT "
        "CONSTRAINT fk_api_keys_owner_id REFERENCES accounts (id)"
    )
    op.add_column("accounts", sa.Column("identity", TEXT))
    op.create_index(None, "accounts", ["identity"], unique=True)
    op.add_column("releases", sa.Column("file", sa.JSON()))
    op.add_column("activations", sa.Column("actor", TEXT))
    op.add_column("workers", sa.Column("device", TEXT))


def _create_tables() -> None:
    settings = op.create_table(
        "settings", sa.Column("name", TEXT, primary_key=True), sa.Column("value", sa.JSON(), nullable=False)
    )
    op.bulk_insert(settings, [{"name": "former_references", "value": {"key": secrets.token_hex(32)}}])
    op.create_table(
        "former_references",
        sa.Column("id", SERIAL, primary_key=True),
        *(sa.Column(name, TEXT, nullable=False) for name in ("digest", "clinic", "screening_id")),
        sa.Column("last_event_id", sa.BigInteger(), nullable=False),
    )
    op.create_index(None, "former_references", ["digest"])
    op.create_table(
        "webhook_attempts",
        sa.Column("webhook_id", TEXT, sa.ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("at", TIME, nullable=False),
        sa.Column("trouble", TEXT),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.Column("paused_until", TIME),
    )


def _name_who_activated() -> None:
    """Each activation was written with one audit event, under one lock, so the two lists run in step."""
    db = op.get_bind()
    activations = db.execute(sa.text("SELECT id, model_id FROM activations ORDER BY id")).all()
    events = db.execute(
        sa.text("SELECT actor, subject FROM audit_events WHERE action = 'activated' ORDER BY id")
    )
    for (activation_id, model_id), (actor, subject) in zip(activations, events.all(), strict=False):
        if model_id == subject:
            named = sa.text("UPDATE activations SET actor = :actor WHERE id = :id")
            db.execute(named, {"actor": actor, "id": activation_id})
