"""Tells whether the functions of a job still do what they did when its first parts ran.

A function counts with its code, and with the variables, objects and helpers that it uses. What is installed counts only
by its name. The digest is the same in every process that runs the same program.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = tuple(map(Path, {*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")}))
_PLUMBING = {"_io", "_thread", "concurrent", "logging", "multiprocessing", "os", "queue", "ray", "threading", "tqdm"}
"""The modules whose objects differ from process to process, and decide no result."""
_MAX_DEPTH = 60

_scratch: dict[str, str] = {}
"""The first digests of the variables that the functions write themselves, such as a cache or a count of calls."""


def _hash(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()


@functools.cache
def _is_users(file: str | None) -> bool:
    if file is None or any(map(Path(file).is_relative_to, (*_INSTALLED, Path(__file__).parent))):
        return False
    # `pip install --target` puts packages anywhere, with their records beside them.
    packages = (folder for folder in Path(file).parents if (folder / "__init__.py").exists())
    return not any(next(package.parent.glob(f"{package.name}-*.dist-info"), None) for package in packages)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _nested(constant) if isinstance(constant, CodeType) else ()


def _source_of(module: str) -> bytes:
    """That of a user's module which a function imports when it runs."""
    try:
        spec = importlib.util.find_spec(module)
        return Path(spec.origin).read_bytes() if spec and spec.origin and _is_users(spec.origin) else b""
    except (ImportError, OSError, ValueError):
        return b""


class FunctionDigest:
    """That of some functions by their roles."""

    def __init__(self, functions: Mapping[str, object], before: Mapping[str, str] | None = None) -> None:
        self._functions, self._before = functions, before or {}
        self._variables: dict[str, str] = {}
        self._known: dict[int, tuple[object, str]] = {}
        self.text = " ".join(f"{role}={self._of(function, role, 0)}" for role, function in functions.items())

    def note_scratch(self) -> None:
        """After the functions have run in this process, finds what they have written, so that it does not count."""
        FunctionDigest(self._functions, self._variables)

    def _variable(self, value: object, name: str, depth: int) -> str:
        digest = self._variables[name] = self._of(value, name, depth)
        if self._before.get(name, digest) != digest:
            _scratch.setdefault(name, self._before[name])
        return _scratch.get(name, digest)

    def _of(self, value: object, name: str, depth: int) -> str:
        if value is None or isinstance(value, (int, float, complex, str, bytes)):
            return _hash(value)
        if id(value) not in self._known and depth < _MAX_DEPTH:
            # It stands for itself in a cycle, and is kept alive so that no other gets its id.
            self._known[id(value)] = (value, "")
            self._known[id(value)] = (value, _hash(type(value).__qualname__, self._contents(value, name, depth + 1)))
        return self._known.get(id(value), (None, ""))[1]

    def _contents(self, value: Any, name: str, depth: int) -> object:
        def each(values: Any) -> list[str]:
            return [self._of(own, f"{name}[{place}]", depth) for place, own in enumerate(values)]

        if isinstance(value, FunctionType):
            return self._function(value, depth)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, each(value.co_consts)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, type):
            return self._class(value, depth)
        if isinstance(value, (staticmethod, classmethod, property)):
            return each([value.fget if isinstance(value, property) else value.__func__])
        if type(value) in (list, tuple, dict):
            return each(value.items() if isinstance(value, dict) else value)
        if isinstance(value, (set, frozenset)):
            # A set of strings has another order in each process.
            return sorted(each(value))
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Its pickle has the address of its memory.
            return each(
                [value.dtype, value.shape, value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()]
            )
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value.dtype.str, value.shape, hashlib.blake2b(value.tobytes()).digest()
        return self._state(value, name, depth)

    def _state(self, value: Any, name: str, depth: int) -> object:
        """An object is what it would be pickled as. Each of its attributes is a variable."""
        if type(value).__module__.partition(".")[0] in _PLUMBING:
            return None
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # noqa: BLE001 - Any error only means that it cannot be pickled.
            recipe = (getattr(value, "__dict__", None),)
        if isinstance(recipe, str):
            return recipe, self._of(getattr(value, "__wrapped__", None), name, depth)
        parts = []
        for place, part in enumerate(recipe):
            if isinstance(part, dict):
                parts += [(key, self._variable(own, f"{name}.{key}", depth)) for key, own in part.items()]
            else:
                parts.append((place, self._of(list(part) if isinstance(part, Iterator) else part, name, depth)))
        return parts

    def _class(self, value: type, depth: int) -> object:
        module = sys.modules.get(value.__module__)
        if value.__module__ != "__main__" and not _is_users(getattr(module, "__file__", None)):
            return value.__module__, value.__qualname__
        is_own = [key for key, own in vars(value).items() if callable(own) or not key.startswith(("__", "_abc"))]
        members = [(key, self._variable(vars(value)[key], f"{value.__qualname__}.{key}", depth)) for key in is_own]
        return members, self._of(value.__bases__, value.__qualname__, depth)

    def _function(self, function: FunctionType, depth: int) -> object:
        code, variables = function.__code__, dict[str, object]()
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            # A cell is empty until its variable is first set.
            variables[variable] = cell.cell_contents if cell != type(cell)() else None
        body: object = (function.__module__, function.__qualname__)
        if _is_users(code.co_filename) and not code.co_filename.startswith("<frozen"):
            steps = [step for own in _nested(code) for step in dis.get_instructions(own)]
            names = dict.fromkeys(name for own in _nested(code) for name in own.co_names)
            read = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
            variables |= {name: function.__globals__[name] for name in read if name in function.__globals__}
            for name, module in list(variables.items()):
                if isinstance(module, ModuleType) and _is_users(getattr(module, "__file__", None)):
                    variables |= {f"{name}.{own}": vars(module)[own] for own in names if own in vars(module)}
            variables["(defaults)"] = (function.__defaults__, function.__kwdefaults__)
            if names.keys() & {"environ", "getenv"}:
                named = (step.argval for step in steps if step.opname == "LOAD_CONST")
                texts = [own for own in (*named, *variables.values()) if isinstance(own, str)]
                variables |= {
                    f"${name}": os.environ[name] for name in texts if name.isidentifier() and name in os.environ
                }
            imported = [_source_of(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
            body = (self._of(code, "", depth), imported)
        scope = f"{function.__module__}.{function.__qualname__}"
        return body, [(name, self._variable(own, f"{scope}.{name}", depth)) for name, own in variables.items()]
