from __future__ import annotations


class Supervision:
    """A stretch of an example, in its own seconds, with named fields such as `text` and `speaker`."""

    # Neither a tuple nor a dataclass, which the frameworks would take apart in search of tensors.
    __slots__ = ("end", "fields", "start")

    def __init__(self, start: float, end: float, /, **fields: str) -> None:
        self.start, self.end, self.fields = start, end, fields

    @property
    def text(self) -> str | None:
        """What is said, if that is known."""
        return self.fields.get("text")

    @property
    def speaker(self) -> str | None:
        """Who speaks, if that is known."""
        return self.fields.get("speaker")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Supervision):
            return NotImplemented
        return (self.start, self.end, self.fields) == (other.start, other.end, other.fields)

    def __hash__(self) -> int:
        return hash((self.start, self.end, frozenset(self.fields.items())))

    def __repr__(self) -> str:
        fields = "".join(f", {name}={value!r}" for name, value in self.fields.items())
        return f"Supervision({self.start!r}, {self.end!r}{fields})"
