"""The text that a request is searched by."""

import re

from dispatch.store.tables import RequestRow


def normalise_for_search(text: str) -> str:
    """Strip case and punctuation, so that "7kbd-219" matches 7KBD219."""
    return re.sub(r"[\W_]+", "", text.casefold())


def build_search_text(row: RequestRow) -> str:
    texts = [row.reference, row.caller_id, row.truck, row.claimed_by]
    for field in row.fields.values():
        texts += [field["text"], field["value"] if isinstance(field["value"], str) else None]
    texts += row.dispatcher_notes.splitlines()
    return " ".join(normalise_for_search(text) for text in texts if text)
