from __future__ import annotations


class Supervision:
    """A stretch of an example, in its own seconds, with named fields such as `text` and `speaker`.

    Its `alignment` lists its parts by their kind, such as `"word"`. Each is a supervision whose `text` is its symbol.
    """

    # Neither a tuple nor a dataclass, which the frameworks would take apart in search of tensors.
    __slots__ = ("alignment", "end", "fields", "start")

    def __init__(
        self, start: float, end: float, alignment: dict[str, list[Supervision]] | None = None, /, **fields: str
    ) -> None:
        self.start, self.end, self.fields = start, end, fields
        self.alignment = alignment or {}

    @property
    def text(self) -> str | None:
        """What is said, if that is known."""
        return self.fields.get("text")

    @property
    def speaker(self) -> str | None:
        """Who speaks, if that is known."""
        return self.fields.get("speaker")

    @property
    def words(self) -> list[Supervision]:
        """Its words with their times, if those are known."""
        return self.alignment.get("word", [])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Supervision):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self.__slots__)

    def __hash__(self) -> int:
        return hash((self.start, self.end, frozenset(self.fields.items())))

    def __repr__(self) -> str:
        fields = "".join(f", {name}={value!r}" for name, value in self.fields.items())
        alignment = f", {self.alignment!r}" if self.alignment else ""
        return f"Supervision({self.start!r}, {self.end!r}{alignment}{fields})"
