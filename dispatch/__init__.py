"""The roadside application: fields, parsers, dialogue, store, delivery and worker."""
