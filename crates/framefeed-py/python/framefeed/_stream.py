from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, get_args

import numpy as np

from ._errors import ConfigError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from ._native import ClassNames

Storage = Literal["dense", "sparse", "classes", "strings", "spans"]
_DTYPES = {"float32": "f32", "float64": "f64", "float16": "f16", "bfloat16": "bf16"}


@dataclass(frozen=True, init=False)
class StreamInfo:
    """The name and the form of a stream."""

    name: str
    shape: tuple[int, ...]
    """The shape of one sample; for class ids, the number of classes."""
    storage: Storage
    """Every value of a sample, any number of indexed values, or one class id; or for each sequence a string, or spans."""
    dtype: str
    """The type of the values in a minibatch: `"f32"`, `"f64"`, `"f16"` or `"bf16"`. numpy's types are taken too."""
    defines_mb_size: bool
    """Whether this stream alone counts towards a minibatch's size; otherwise the longest does."""
    per_frame: bool
    """Whether it has one sample a frame, and so must be as long as all other such streams."""

    def __init__(
        self,
        name: str,
        shape: SupportsIndex | Iterable[SupportsIndex],
        storage: Storage = "dense",
        dtype: DTypeLike = "f32",
        *,
        defines_mb_size: bool = False,
        per_frame: bool = False,
    ) -> None:
        axes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        if any(axis < 1 for axis in axes):
            raise ConfigError(f"stream `{name}`: the shape is {axes}; each axis must be at least 1")
        if storage not in get_args(Storage):
            raise ConfigError(f"stream `{name}`: the storage is {storage!r}; expected one of {get_args(Storage)}")
        dtype = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        if _DTYPES.get(dtype, dtype) not in _DTYPES.values():
            raise ConfigError(f"stream `{name}`: the dtype is {dtype!r}; expected one of {tuple(_DTYPES.values())}")
        vars(self).update(name=name, shape=axes, storage=storage, dtype=_DTYPES.get(dtype, dtype))
        vars(self).update(defines_mb_size=bool(defines_mb_size), per_frame=bool(per_frame))

    @property
    def dim(self) -> int:
        """The number of values in a sample, or of classes."""
        return math.prod(self.shape)

    @property
    def is_strings(self) -> bool:
        """Whether a batch has it as a list of `str`. Its `lengths` then count the bytes in UTF-8."""
        return self.storage == "strings"

    @property
    def is_list(self) -> bool:
        """Whether a batch has it as a list with an entry for each sequence: a `str`, or a list of `Supervision`."""
        return self.storage in ("strings", "spans")

    @property
    def class_names(self) -> list[str | None]:
        """The name of each class, by the state list or the tokenizer. An id that is spare has `None`."""
        return self._names().names()

    def decode(self, ids: ArrayLike) -> str:
        """The text that one sequence of ids spells. Blanks, special tokens and negative ids of padding are left out."""
        array = np.asarray(ids.tolist() if hasattr(ids, "tolist") else ids)
        if array.ndim > 1 or (array.size and (array.dtype.kind not in "iu" or array.max() >= 2**32)):
            raise ConfigError(f"decode takes one sequence of class ids, not {array.dtype} of the shape {array.shape}")
        return self._names().decode(array[array >= 0].tolist())

    def _names(self) -> ClassNames:
        names: ClassNames | None = vars(self).get("_class_names")
        if names is None:
            hint = "`states` or a tokenizer gives them, to the `streams` of a reader in this process"
            raise ConfigError(f"stream `{self.name}` has no names for classes ({hint})")
        return names

    def _name_classes(self, names: ClassNames) -> None:
        """Adds what only an open corpus knows."""
        vars(self).update(_class_names=names)

    def __getstate__(self) -> dict[str, Any]:
        # A tokenizer would otherwise travel with every batch of a DataLoader's worker.
        return {name: value for name, value in vars(self).items() if name != "_class_names"}
