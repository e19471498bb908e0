"""Checks the deserializers that a corpus is given, as `sources` or as `corpora`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ._deserializer import Deserializer, SequenceDeserializer
from ._errors import ConfigError
from ._tables import is_table


class GivenSource(NamedTuple):
    """A deserializer as Rust takes it."""

    deserializer: Deserializer
    load: Callable[[int], object]
    by_sequence: bool
    corpus: str | None

    @staticmethod
    def of(source: Deserializer, corpus: str | None = None) -> GivenSource:
        if isinstance(source, SequenceDeserializer):
            return GivenSource(source, functools.partial(source._as_chunk), True, corpus)
        return GivenSource(source, functools.partial(source.get_chunk), False, corpus)


def joined(given: Deserializer | Sequence[Deserializer]) -> list[Deserializer]:
    """The sources whose streams are joined by key."""
    sources = [_checked(source) for source in (given if isinstance(given, Sequence) else [given])]
    for source in sources:
        # The default keys name places in chunks, and two sources need not end their chunks alike.
        if len(sources) > 1 and source.num_chunks() and source.chunk_keys(0) is None:
            raise ConfigError(
                f"sources are joined by key, but {type(source).__name__} has none: "
                "give it chunk_keys() (`keys=` for InMemory), or serve all the streams from one source"
            )
    return sources


def take_from_corpora(settings: dict[str, Any]) -> dict[str, Deserializer]:
    """Takes each `source` out of the tables of `corpora`, and gives them by the name of their corpus."""
    corpora = settings.get("corpora")
    if not isinstance(corpora, Mapping):
        return {}
    tables = {name: dict(table) for name, table in corpora.items() if isinstance(table, Mapping) and "source" in table}
    settings["corpora"] = {**corpora, **tables}
    return {name: _checked(table.pop("source")) for name, table in tables.items()}


def _checked(source: object) -> Deserializer:
    if isinstance(source, type):
        raise ConfigError(f"a source must be an instance, not the class {source.__name__}")
    if not isinstance(source, Deserializer):
        hint = " (`framefeed.InMemory` serves a dict of arrays)" if isinstance(source, Mapping) else ""
        hint = " (give a table of utterances as the first argument)" if is_table(source) else hint
        raise ConfigError(f"a source must be a framefeed.Deserializer, not {type(source).__name__}{hint}")
    return source
