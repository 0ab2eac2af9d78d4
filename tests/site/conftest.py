from contextlib import closing

import pytest

from app.core import accounts
from app.core.access import OPERATOR
from app.core.backend import Backend
from app.core.settings import Settings
from app.factory import create_app
from tests.records.examples import manifest
from tests.service.inprocess import activate_model
from tests.site.visitor import PASSWORD, Visitor

ACCOUNTS = (
    ("clinician", "clinician", "north"),
    ("neighbour", "clinician", "south"),
    ("admin", "admin", None),
)


@pytest.fixture(scope="session")
def routes(tmp_path_factory):
    """The one application, whose routes are slow to build."""
    app = create_app(Settings(data_dir=tmp_path_factory.mktemp("app"), database_url=None, broker_url=None))
    app.state.backend.close()
    return app


@pytest.fixture
def app(routes, tmp_path, monkeypatch):
    """The service with three accounts and no model. The tests play its worker."""
    # The real cost of a hash, paid several times in every test, would be most of the suite's time.
    monkeypatch.setattr(accounts, "hasher", accounts.PasswordHasher(time_cost=1, memory_cost=64))
    with closing(
        Backend(Settings(data_dir=tmp_path / "data", database_url=None, broker_url=None))
    ) as backend:
        backend.migrate()
        with backend.transaction() as db:
            for name, role, clinic in ACCOUNTS:
                accounts.create(db, OPERATOR, name, role, clinic, PASSWORD)
        routes.state.backend = backend
        yield routes


@pytest.fixture
def backend(app):
    return app.state.backend


@pytest.fixture
def model_id(backend):
    return activate_model(backend, manifest())


@pytest.fixture
def stranger(app):
    return Visitor(app)


@pytest.fixture
def clinician(app, model_id):
    return Visitor(app, "clinician")


@pytest.fixture
def admin(app):
    return Visitor(app, "admin")
