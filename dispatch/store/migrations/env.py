"""Runs inside the transaction of `Database.migrate`, so a migration is atomic."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
