import hashlib
from contextlib import closing

from sqlalchemy import MetaData, select

from app.core.backend import Backend
from tests.released import frozen

# What a migration is meant to change: a replaced result's place in the worklist.
REWRITTEN = {("screenings", "urgency")}


def test_the_frozen_files_are_small_and_the_bundle_is_the_one_that_was_trained():
    assert sum(path.stat().st_size for path in frozen.FOLDER.glob("*.*")) < 12_000_000
    assert hashlib.sha256(frozen.BUNDLE.read_bytes()).hexdigest().startswith("6f4f6e64aacc95e3")


def test_migrating_keeps_every_value_of_every_row(restored):
    with closing(Backend(restored[0])) as backend:
        released = MetaData()
        released.reflect(backend.engine)

        def rows(table):
            columns = [column for column in table.c if (table.name, column.name) not in REWRITTEN]
            with backend.engine.connect() as connection:
                return connection.execute(select(*columns).order_by(*table.primary_key)).all()

        tables = [table for name, table in released.tables.items() if name != "alembic_version"]
        before = {table.name: rows(table) for table in tables}
        assert [len(before[name]) for name in ("scans", "screenings", "files", "reviews")] == [4, 5, 20, 2]
        backend.migrate()
        backend.migrate()
        for table in tables:
            after = rows(table)
            assert all(row in after for row in before[table.name]), table.name
