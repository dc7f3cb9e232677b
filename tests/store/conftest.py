from contextlib import closing

import psycopg
import pytest

from dispatch.store import Store, StoreSettings
from tests.support.jobs import SECRET, Clock
from tests.support.postgres import run_postgres
from tests.support.server import long_timeouts  # noqa: F401
from tests.support.webhook_receiver import run_receiver


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _postgres_url(postgres):
    return postgres.create_database()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/roadside.db"
    url = request.getfixturevalue("_postgres_url")
    with psycopg.connect(url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return url


@pytest.fixture
def receiver():
    with run_receiver() as server:
        yield server


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def settings(database_url, receiver):
    return StoreSettings(database_url=database_url, webhook_url=receiver.url, webhook_secret=SECRET)


@pytest.fixture
def store(settings, clock):
    with closing(Store.open(settings)) as store:
        store.database.now = clock
        yield store
