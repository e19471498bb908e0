"""Opens CNTK's deserializers as one corpus."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .._corpus import Corpus
from .._deserializer import Deserializer
from .._errors import ConfigError, DataError
from .._stream import StreamInfo
from ._deserializers import FileDeserializer, UserDeserializer
from ._streams import Record, StreamInformation


class _Adapted(Deserializer):
    def __init__(self, user: UserDeserializer) -> None:
        self._user = user
        user.streams = Record(**{info.name: info for info in user.stream_infos()})

    def stream_infos(self) -> list[StreamInfo]:
        return [_native_info(info) for info in self._user.stream_infos()]

    def num_chunks(self) -> int:
        return self._user.num_chunks()

    def get_chunk(self, chunk_id: int, /) -> Mapping[str, Any]:
        return self._user.get_chunk(chunk_id)

    def chunk_lengths(self, chunk_id: int, /) -> Any:
        return self._user.chunk_lengths(chunk_id) if hasattr(self._user, "chunk_lengths") else None


def _native_info(info: StreamInformation) -> StreamInfo:
    storage: Literal["dense", "sparse"] = "dense" if info.storage_format == "dense" else "sparse"
    return StreamInfo(info.name, info.sample_shape, storage, info.dtype, defines_mb_size=info.m_defines_mb_size)


def open_corpus(
    deserializers: Sequence[FileDeserializer | UserDeserializer], max_errors: int
) -> tuple[Corpus, list[StreamInformation]]:
    """The corpus, and its streams as CNTK describes them."""
    tables: dict[str, dict[str, Any]] = {}
    for deserializer in deserializers:
        if isinstance(deserializer, UserDeserializer):
            if len(deserializers) > 1:
                raise ConfigError("a UserDeserializer cannot be joined to others here; `framefeed.Reader` can do it")
            return Corpus(sources=_Adapted(deserializer)), list(deserializer.streams.values())
        if not isinstance(deserializer, FileDeserializer):
            raise TypeError(f"expected a deserializer of framefeed.cntk_io, found {type(deserializer).__name__}")
        if repeated := sorted(tables.keys() & deserializer.streams.keys()):
            raise ConfigError(f"two deserializers have a stream `{repeated[0]}`")
        tables |= deserializer.streams

    corpus = _open_files(tables)
    # In CNTK, a sequence that one deserializer lacks is no error.
    errors = [error for error in corpus.report.skipped if error.kind != "missing_key"]
    if len(errors) > max_errors:
        raise DataError(f"{errors[0]} (sequences that cannot be used: {len(errors)}; max_errors: {max_errors})")
    infos = []
    for number, info in enumerate(corpus.streams.values()):
        storage = "dense" if info.storage == "dense" else "sparse"
        infos.append(StreamInformation(info.name, number, storage, "float32", info.shape, info.defines_mb_size))
    return corpus, infos


def _open_files(tables: dict[str, dict[str, Any]]) -> Corpus:
    """Without a context, an HTK stream's `shape` may be an odd multiple of its files' dimension, and so imply one."""
    tables = {name: dict(table) for name, table in tables.items()}
    widths = {
        name: table.pop("dim") for name, table in tables.items() if table.get("context") == [0, 0] and "dim" in table
    }
    # The caller counts the losses, by CNTK's rules.
    corpus = Corpus(streams=tables, max_errors="100%")
    dims = {name: info.dim for name, info in corpus.streams.items()}
    if all(width == dims[name] for name, width in widths.items()):
        return corpus
    for name, width in widths.items():
        frames, rest = divmod(width, dims[name])
        if rest or frames % 2 == 0:
            found = f"stream `{name}`: `shape` is {width}, but the files have {dims[name]} values a frame"
            raise ConfigError(f"{found}; it must be that, or an odd multiple of it for a context")
        tables[name]["context"] = [frames // 2] * 2
    return Corpus(streams=tables, max_errors="100%")
