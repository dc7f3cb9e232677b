import pytest

from dispatch.store import Store, StoreSettings


@pytest.fixture
def store(tmp_path):
    opened = Store.open(StoreSettings(database_url=f"sqlite:///{tmp_path}/calls.db"))
    yield opened
    opened.close()
