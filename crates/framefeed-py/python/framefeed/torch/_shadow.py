"""Changes one object for a while, where a framework has no hook."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def shadowed(owner: object, **attributes: object) -> Iterator[None]:
    """Gives `owner` these attributes. They also hide a method that a subclass has overridden."""
    own = vars(owner)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(before)
