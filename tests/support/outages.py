"""Database failures that take no real time."""

from contextlib import contextmanager

from sqlalchemy import event
from sqlalchemy.exc import OperationalError


@contextmanager
def fill_disk(database):
    """Fail each statement that modifies `database`, and let reads succeed."""

    def reject_write(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            raise OperationalError(statement, None, Exception("database or disk is full"))

    event.listen(database.engine, "before_cursor_execute", reject_write)
    try:
        yield
    finally:
        event.remove(database.engine, "before_cursor_execute", reject_write)
