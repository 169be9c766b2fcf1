"""`vtl caffe` and `vtl python`: Caffe's own program and pycaffe, on the torch engine."""

import atexit
import gc
import io
import os
import re
import runpy
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from vtl.console import say
from vtl.errors import VtlError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_EFFECT = click.Choice(["stop", "snapshot", "none"])
_SIGNS_OF_PYTHON_2 = (
    "Missing parentheses in call to"
    "|name '(xrange|unicode|basestring|raw_input)' is not defined"
    "|has no attribute '(iteritems|itervalues|iterkeys|has_key)'"
    "|No module named '(cPickle|cStringIO|StringIO|urllib2)'"
)


def _flag(name: str, **settings: Any) -> Callable[[Any], Any]:
    """Caffe takes each flag after one dash or two."""
    return click.option(f"-{name}", f"--{name}", **settings)


@click.command()
@click.argument("action", type=click.Choice(["train", "test", "time", "device_query"]))
@_flag("solver", type=_FILE, help="The solver to train by.")
@_flag("model", type=_FILE, help="The net to test or to time.")
@_flag("weights", default="", help="Weights to start from or to test, between commas.")
@_flag("snapshot", type=_FILE, help="A .solverstate to go on from.")
@_flag("gpu", default="", help="A GPU's number, several between commas, or 'all'.")
@_flag("iterations", type=click.IntRange(1), default=50, help="Batches to test or to time.")
@_flag("phase", type=click.Choice(["TRAIN", "TEST"]), default="TRAIN", help="The phase to time.")
@_flag("level", default=0, help="The net's level.")
@_flag("stage", default="", help="The net's stages, between commas.")
@_flag("sigint_effect", type=_EFFECT, default="stop", help="What Ctrl-C does to training.")
@_flag("sighup_effect", type=_EFFECT, default="snapshot", help="What SIGHUP does to training.")
@_flag("log_dir", type=Path, envvar="GLOG_log_dir", help="Also write the log to DIR/caffe.INFO.")
@_flag("minloglevel", type=int, help="Above 0, write no log.")
@_flag("logtostderr", is_flag=False, flag_value="1", hidden=True, expose_value=False)
@_flag("alsologtostderr", is_flag=False, flag_value="1", hidden=True, expose_value=False)
def caffe(action: str, log_dir: Path | None, minloglevel: int | None, **flags: Any) -> None:
    """Run ACTION with the flags, the log and the files of the caffe program."""
    from vtl.caffe import mode, program
    from vtl.engines.torch.launch import is_one_of_several

    if is_one_of_several():
        raise VtlError("vtl caffe runs in one process. For several, use: torchrun -m vtl train")
    mode.MODE.log_level = minloglevel
    with ExitStack() as cleanup:
        if log_dir:
            cleanup.enter_context(mode.also_logging_to(log_dir))
        getattr(program, action)(program.Flags(**flags))


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is the name of a module.")
@click.option("-u", is_flag=True, hidden=True)
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def python(is_module: bool, u: bool, script: str, args: tuple[str, ...]) -> None:
    """Run a pycaffe SCRIPT unchanged, with `import caffe` giving the torch engine."""
    from vtl.caffe import install

    if not is_module and not os.path.exists(script):
        raise VtlError(f"{script}: no such script")
    # The script gets the signals and the tidy exit that plain Python would give it.
    atexit.unregister(gc.freeze)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if u and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    sys.argv = [script, *args]
    sys.path.insert(0, os.getcwd() if is_module else str(Path(script).resolve().parent))
    install()
    try:
        if is_module:
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(script, run_name="__main__")
    except VtlError:
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        if re.search(_SIGNS_OF_PYTHON_2, str(error)):
            say("vtl: this looks like Python 2, and vtl runs Python 3. The 2to3 tool converts it")
        sys.exit(1)


COMMANDS = (caffe, python)
