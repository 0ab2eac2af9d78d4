"""The database and the queue that one process works with."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.orm import Session

from app.core import database
from app.core.errors import Conflict
from app.core.queue import Queue
from app.core.settings import Settings


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        if settings.embedded or settings.database_url is None:
            _make_private_files(settings)
        self.engine = database.connect(settings.database)
        self._reader = self.engine.execution_options(reading=True)
        self.queue = Queue(settings)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Commit on success. Workers are woken only afterwards, so that they find the new jobs."""
        with Session(self.engine, info={"settings": self.settings}) as db:
            with db.begin():
                yield db
            if db.info.get("erased"):
                database.scrub(self.engine)
            if new_jobs := db.info.get("new_jobs"):
                self.queue.wake(new_jobs)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Give a session that never commits, and on SQLite waits for no writer."""
        with Session(self._reader, info={"settings": self.settings}) as db:
            yield db

    def migrate(self) -> None:
        """Create the tables or bring them up to date. Safe when several processes start together."""
        config = Config()
        config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
        with self.transaction() as db:
            database.lock(db, "migrations")
            config.attributes["connection"] = db.connection()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Conflict(f"A newer FaceScreen has written this database. Upgrade. ({error})") from error

    def close(self) -> None:
        self.queue.close()
        self.engine.dispose()


def settings_of(db: Session) -> Settings:
    settings: Settings = db.info["settings"]
    return settings


def _make_private_files(settings: Settings) -> None:
    """Make the data folder. The database is private even in a folder that was not."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if settings.database_url is None and not settings.database_file.exists():
        settings.database_file.touch(mode=0o600)
    # A folder made for us by `mkdir` or a volume mount is usually readable by all.
    if {path.name for path in settings.data_dir.iterdir()} <= {settings.database_file.name}:
        with suppress(PermissionError):
            settings.data_dir.chmod(0o700)
