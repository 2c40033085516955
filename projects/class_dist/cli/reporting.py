"""How a command ends: with success, or with one message and an exit status."""

import io
import sys
import warnings
from collections.abc import Callable

from class_dist.errors import Interrupted, UserError


def quiet_dependencies() -> None:
    """Hide the deprecation notices that Detectron2 and CLIP cause, and users cannot act on."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")


def exit_status(command: Callable[[], int | None]) -> int:
    quiet_dependencies()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may be in any script, or in none.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return command() or 0
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        return 130
