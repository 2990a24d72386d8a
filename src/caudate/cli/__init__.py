"""The command line. Each command is a thin module that imports what it needs only when it runs."""

import atexit
import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

import typer

from caudate.cli.commands import invoke
from caudate.cli.spelling import translate
from caudate.core.errors import InputError
from caudate.core.files import WINDOWS
from caudate.parallel.progress import show_progress

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input gets one line on standard error."""
    if arguments is None:
        atexit.register(_skip_final_collections)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe would get Windows's code page, which like some terminals' encodings has no λ.
            chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=stream.encoding if chosen else "utf-8", errors="backslashreplace")
    try:
        with show_progress(), warnings.catch_warnings():
            warnings.showwarning = _warn
            try:
                invoke(sys.argv[1:] if arguments is None else arguments)
            finally:
                sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return _fail("interrupted", INTERRUPTED)
    except typer.TyperException as error:
        return _fail(error.format_message())
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        if _is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
            return PIPE_CLOSED
        place = error.filename2 or error.filename
        return _fail(f"{place}: {error.strerror}" if place else error.strerror or str(error))
    except MemoryError:
        return _fail("there is not enough memory for this request")
    return 0


def _skip_final_collections() -> None:
    """Collect garbage once. As it exits, Python would search every library's objects several times more."""
    gc.collect()
    gc.freeze()


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls a write to a closed pipe an invalid argument."""
    unnamed = error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (WINDOWS and unnamed and not sys.stdout.isatty())


def _warn(message: Warning | str, *source: object, **more: object) -> None:
    print("caudate: warning:", *translate(str(message)).splitlines(), file=sys.stderr)


def _fail(message: str, status: int = BAD_INPUT) -> int:
    print("caudate:", *message.splitlines(), file=sys.stderr)
    return status
