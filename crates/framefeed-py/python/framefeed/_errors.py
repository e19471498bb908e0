"""The exceptions. One that a deserializer or a transform of your own raises arrives as it is."""


class Error(Exception):
    """What went wrong, where, and for which key."""

    __module__ = "framefeed"

    kind: str = "config"
    """The cause, such as `"truncated"` or `"length_mismatch"`."""
    path: str | None = None
    """The file."""
    line: int | None = None
    """The line in the file, from 1."""
    offset: int | None = None
    """The byte offset in the file."""
    key: str | None = None
    """The key of the sequence."""


class ConfigError(Error, ValueError):
    """An option, or a call, that makes no sense."""

    __module__ = "framefeed"


class NoLengthsError(ConfigError, TypeError):
    """Counting or seeking, with a deserializer that has no `chunk_lengths`.

    It is a `TypeError` so that `list` and progress bars do without the length.
    """

    __module__ = "framefeed"


class DataError(Error):
    """Data that cannot be used."""

    __module__ = "framefeed"
    kind = "malformed"


class DeviceError(Error, RuntimeError):
    """A GPU or its driver is missing, is out of memory, or has failed."""

    __module__ = "framefeed"
    kind = "device"


class FileError(DataError, OSError):
    """A file cannot be opened, read or written."""

    __module__ = "framefeed"
    kind = "io"


class LimitError(Error):
    """Input is past one of the limits, or memory has run out."""

    __module__ = "framefeed"
    kind = "limit"


class StateError(Error, ValueError):
    """A saved state is damaged, or does not belong to this corpus and these options."""

    __module__ = "framefeed"
    kind = "state"


class StoreError(Error, ConnectionError):
    """An object store does not answer, or refuses. The reader stays where it is, and can be asked again."""

    __module__ = "framefeed"
    kind = "unavailable"
