"""The `framefeed` command."""

import signal
import sys

from . import _native
from ._engines import Job, on_ray
from ._errors import ConfigError, Error
from ._evaluator import suggest_onnx_runtime


def main() -> int:
    # Python's handler only sets a flag, which it would not look at until the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    suggest_onnx_runtime()
    address = _native.ray_address(["framefeed", *sys.argv[1:]])
    if address is None:
        return _native.run_command(["framefeed", *sys.argv[1:]])
    try:
        return on_ray(Job(sys.argv[1:]), address).show()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1


if __name__ == "__main__":
    sys.exit(main())
