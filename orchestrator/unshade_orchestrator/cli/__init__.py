"""The command line. Each command imports what it needs only when it runs, so that `--help` and `status` are quick."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

FAILED, WRONG_CALL, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130

_MODULES = {
    "run": "run",
    "submit": "run",
    "worker": "worker",
    "jobs": "status",
    "status": "status",
    "results": "status",
    "review": "review",
    "report": "report",
    "retry": "control",
    "pause": "control",
    "resume": "control",
    "cancel": "control",
    "forget": "control",
    "prune": "prune",
    "metrics": "metrics",
    "dashboard": "dashboard",
    "doctor": "doctor",
    "evaluate": "evaluate",
    "effect": "effect",
}


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if sys.getfilesystemencoding() == "ascii":
            # Such a locale can name no file with an accent. Python chooses its encoding only at its start.
            os.environ["PYTHONUTF8"] = "1"
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name) if name in _MODULES else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from unshade_orchestrator.cli.exits import exit_code
            from unshade_orchestrator.summary import printable

            if (code := exit_code(error)) is None:
                raise
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="unshade", prog_name="unshade")
def main() -> None:
    """Remove cast shadows and glare from photos, at full resolution.

    \b
    Example:
      unshade run photos/ clean/
      unshade report --output report.html
    """
    gc.set_threshold(100_000)  # imports and listings make many objects, and hardly any garbage
    atexit.register(gc.freeze)  # nor is any worth looking for at the end
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
