"""The most frequent first names and surnames in the United States, from Faker's lists."""

from functools import cache


@cache
def load_common_names() -> tuple[str, ...]:
    # Importing Faker takes a fifth of a second, and only a spelled name needs it.
    from faker.providers.person.en_US import Provider

    return tuple(sorted({*Provider.first_names, *Provider.last_names}))


def split_full_name(letters: str) -> tuple[str, ...]:
    """Divide lower-case `letters` into two common names, if they are not one themselves."""
    names = frozenset(map(str.lower, load_common_names()))
    splits = ((letters[:cut], letters[cut:]) for cut in range(len(letters), 0, -1))
    matches = (split for split in ((letters,), *splits) if names.issuperset(split))
    return next(matches, (letters,))
