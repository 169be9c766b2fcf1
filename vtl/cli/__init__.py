"""The `vtl` command. Each command imports what it needs when it runs, so all start fast."""

import atexit
import gc
import io
import os
import sys

import click

from vtl.cli import caffe, data, listing, models, predict, results, sweep, training
from vtl.cli.stopping import STOPPED, stop_on_signals
from vtl.cli.tuning import tune_process
from vtl.console import say
from vtl.errors import Interrupted, VtlError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="vtl-caffe")
def vtl() -> None:
    """Transfer learning for video recognition with scarce training data.

    The current folder is the workspace: data/, prototxt/ and models/ live there.
    """


for module in (data, training, results, models, predict, listing, sweep, caffe):
    for command in module.COMMANDS:
        vtl.add_command(command)


def main() -> None:
    """Run the command, and turn any failure into one message and an exit status."""
    atexit.register(gc.freeze)  # a last collection of PyTorch's objects takes a third of a second
    tune_process()
    was_stopped = stop_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(vtl(prog_name="vtl", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (Interrupted, click.Abort, KeyboardInterrupt) as error:
        message, status = str(error) or "stopped", STOPPED
    except VtlError as error:
        message, status = str(error), 1
    except OSError as error:
        message, status = f"{error.filename or os.getcwd()}: {error.strerror or error}", 1
    except MemoryError:
        message, status = "out of memory; a smaller batch_size needs less", 1
    except Exception:
        if not was_stopped():  # a library may turn the interruption into an error of its own
            raise
        message, status = "stopped", STOPPED
    say(f"vtl: {message}")
    sys.exit(status)
