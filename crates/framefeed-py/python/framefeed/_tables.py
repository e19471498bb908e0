"""Corpora that are objects in Python: a Hugging Face dataset, a Lhotse `CutSet`, a data frame or a list of dicts."""

from __future__ import annotations

import itertools
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from ._errors import ConfigError
from ._table_files import TableFiles


class _HasColumns(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


class _HasCuts(Protocol):
    def to_dicts(self) -> Iterable[dict[str, Any]]: ...


Table: TypeAlias = Sequence[Mapping[str, Any]] | _HasColumns | _HasCuts
"""A Hugging Face `Dataset`, a Lhotse `CutSet`, a table of pandas or Arrow, or a list of dicts."""

# Lhotse's arrays in memory, and the storage that has the same bytes in a file.
STORAGE_IN_FILES = {"memory_lilcom": "lilcom_files", "memory_npy": "numpy_files"}


class GivenTable:
    """A table as it was when it was given, in the form of a manifest at `url`."""

    def __init__(self, table: Any, name: str) -> None:
        files, notes, self.format = TableFiles(name), None, "table"
        # A dataset is pickled as the names of its files, and its audio would be pickled whole.
        self._dataset, self._name = None, name
        if _is_a(table, "lhotse", "CutSet"):
            self.format = "lhotse"
            _refuse_endless(table.data)
            for cut in table:
                files.add_line(_with_files(cut.to_dict(), files))
        else:
            if _is_a(table, "datasets", "Dataset"):
                self._dataset, notes = table, json.dumps({"info": {"features": table.features.to_dict()}}).encode()
            rows = iter(_rows(table))
            first = list(itertools.islice(rows, 1))
            if first and isinstance(first[0], Mapping) and "audio_filepath" in first[0]:
                self.format = "nemo"
            files.add_rows(itertools.chain(first, rows))
        self.url, self.files = files.finish(notes), files.files

    def __reduce_ex__(self, protocol: Any) -> Any:
        return super().__reduce_ex__(protocol) if self._dataset is None else (GivenTable, (self._dataset, self._name))


def is_table(given: object) -> bool:
    """Whether something is meant as a table. It may still be one that cannot be read."""
    if isinstance(given, list | tuple):
        return bool(given) and isinstance(given[0], Mapping)
    kinds = ("Dataset", "IterableDataset", "DatasetDict", "IterableDatasetDict")
    is_known = (
        _is_a(given, "datasets", *kinds) or _is_a(given, "lhotse", "CutSet") or _is_a(given, "pandas", "DataFrame")
    )
    return is_known or hasattr(given, "__arrow_c_stream__")


def take_from_settings(settings: dict[str, Any]) -> dict[str, GivenTable]:
    """Puts the place of its manifest in place of each table in `corpora` and `evaluate`, and gives the tables."""
    tables = {}

    def placed(name: str, given: Any) -> Any:
        keys = {"source": given} if is_table(given) else given
        key = next((key for key in ("source", "path") if isinstance(keys, Mapping) and is_table(keys.get(key))), None)
        if key is None:
            return given
        table = tables[name] = GivenTable(keys[key], name)
        return {"format": table.format} | {own: keys[own] for own in keys if own != key} | {"path": table.url}

    if isinstance(corpora := settings.get("corpora"), Mapping) and not is_table(corpora):
        numbered = enumerate(corpora.items())
        settings["corpora"] = {name: placed(f"corpus-{number}", given) for number, (name, given) in numbered}
    elif is_table(corpora):
        raise ConfigError('`corpora` must be a dict of names, as in corpora={"train": table}')
    if "evaluate" in settings:
        settings["evaluate"] = placed("evaluate", settings["evaluate"])
    return tables


def _is_a(given: object, module: str, *classes: str) -> bool:
    """No library is imported for this, since whoever has its objects has imported it."""
    return any(isinstance(given, getattr(sys.modules.get(module), name, ())) for name in classes)


def _rows(table: Any) -> Iterable[object]:
    if isinstance(table, Mapping):
        raise ConfigError(f"the dataset has the splits {', '.join(map(str, table))}; give one of them")
    if _is_a(table, "datasets", "IterableDataset"):
        hint = "load it without streaming=True, or give the path of its files, which may start with hf://"
        raise ConfigError(f"an IterableDataset does not tell its length, which an exact resume needs; {hint}")
    if _is_a(table, "datasets", "Dataset"):
        return _dataset_rows(table)
    if _is_a(table, "pandas", "DataFrame"):
        return _frame_rows(table)
    if isinstance(table, list | tuple):
        return table
    import pyarrow

    from . import _arrow_rows

    return _arrow_rows.rows(pyarrow.table(table))


def _frame_rows(frame: Any) -> list[object]:
    if not frame.columns.is_unique:
        raise ConfigError("the table has two columns of one name")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame.copy(deep=False)
    for name, kind in frame.dtypes.items():
        if getattr(kind, "numpy_dtype", kind) == "float32":
            # A cell is the number that it prints as, as in Arrow.
            frame[name] = frame[name].to_numpy("float32", na_value=math.nan).astype(str).astype(float)
    rows: list[object] = frame.to_dict("records")
    return rows


def _dataset_rows(dataset: Any) -> Iterator[dict[str, Any]]:
    from . import _arrow_rows

    if dataset.format["type"] == "custom":
        raise ConfigError("a dataset's transform would not be applied; use its `map`, or the reader's `prepare`")
    classes = {column: own.names for column, own in dataset.features.items() if _is_a(own, "datasets", "ClassLabel")}
    for batch in dataset.with_format("arrow").iter(_arrow_rows.ROWS):
        for row in _arrow_rows.rows(batch):
            # A class has its name and its id, as when the dataset is read from its files.
            for column, names in classes.items():
                number = None if row[column] is None or row[column] < 0 else row[column]
                row.setdefault(f"{column}_id", number)
                row[column] = None if number is None else names[number].strip()
            yield row


def _refuse_endless(lazy: object) -> None:
    """A lazy `CutSet` is a tree of iterators, any of which may repeat for ever."""
    kind = type(lazy).__name__
    if "Infinite" in kind or (kind == "LazyRepeater" and getattr(lazy, "times", None) is None):
        raise ConfigError("the CutSet never ends; give it without `repeat`, and mix corpora by their `weight`")
    for member in getattr(lazy, "__dict__", {}).values():
        for inner in member[:64] if isinstance(member, list | tuple) else [member]:
            if type(inner).__module__.startswith("lhotse.") and hasattr(inner, "__iter__"):
                _refuse_endless(inner)


def _with_files(part: Any, files: TableFiles) -> Any:
    """Part of a cut, with a file in place of all that it holds in memory."""
    if isinstance(part, list | tuple):
        return [_with_files(own, files) for own in part]
    if not isinstance(part, dict):
        return part
    if part.get("type") == "memory" and isinstance(part.get("source"), bytes):
        return part | {"type": "file", "source": files.add_file("audio.wav", part["source"])}
    if isinstance(kind := part.get("storage_type"), str) and kind in STORAGE_IN_FILES:
        url = files.add_file("array", part["storage_key"])
        return part | {"storage_type": STORAGE_IN_FILES[kind], "storage_path": "", "storage_key": url}
    return {name: _with_files(own, files) for name, own in part.items()}
