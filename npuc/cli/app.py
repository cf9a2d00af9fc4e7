"""The command group, and how each kind of failure becomes a line and an exit status."""

from __future__ import annotations

from collections.abc import Sequence

import click

from npuc.cli import bringup, catalog, compiling, evaluating, inspecting, running, sweeping
from npuc.cli.options import quiet_option
from npuc.cli.repeats import warn_of_dropped_values
from npuc.cli.terminal import complain
from npuc.errors import InputError, NpucError
from npuc.version import __version__

_FAILED, _BAD_INPUT = 1, 2


class _Group(click.Group):
    """Asks the plugins only for a name that is not the host's, so that `--help` loads none."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        from npuc import registry

        added = registry.commands().get(cmd_name)
        return added.load() if added else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            own = click.Context(command, ctx, name, **command.context_settings)
            warn_of_dropped_values(command, own, words)
        return name, command, words


def _print_completion(context: click.Context, _: click.Parameter, shell: str | None) -> None:
    from click.shell_completion import shell_complete

    if shell and not context.resilient_parsing:
        context.exit(shell_complete(npuc, {}, "npuc", "_NPUC_COMPLETE", f"{shell}_source"))


@click.group(
    cls=_Group,
    commands=[
        compiling.compile,
        running.run,
        running.verify,
        evaluating.evaluate,
        inspecting.inspect,
        sweeping.sweep,
        bringup.bringup,
        catalog.targets,
        catalog.plugins,
    ],
    epilog="Plugins add commands, such as 'probe'. 'npuc plugins' lists them.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="npuc %(version)s")
@click.option(
    "--completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    callback=_print_completion,
    expose_value=False,
    is_eager=True,
    help="Print the completion script for a shell.",
)
@quiet_option
def npuc() -> None:
    """Compile quantized TFLite, TOSA and ONNX models for microcontroller NPUs.

    \b
    Examples:
      npuc compile model.tflite -t ethos-u55-128 -o build
      npuc verify model.tflite build/model_npuc.tflite
      eval "$(npuc --completion bash)"

    Exit status: 0 done, 1 the job failed (a mismatch, or it does not fit), 2 bad input or usage.
    """


def execute(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and give its exit status. Bugs and Ctrl-C are left to propagate."""
    try:
        return npuc.main(arguments, "npuc", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _BAD_INPUT
    except click.UsageError as error:
        complain("error", _usage_message(error))
        return _BAD_INPUT
    except NpucError as error:
        complain("error", str(error))
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    except MemoryError:
        complain("error", "this computer ran out of memory")
        return _FAILED
    except click.Abort as error:  # how click passes on a KeyboardInterrupt, and an EOFError too
        raise error.__cause__ or error from None


def _usage_message(error: click.UsageError) -> str:
    if isinstance(error, click.NoSuchOption):
        from npuc import registry

        if hint := registry.hint("option", error.option_name):
            return hint
    message = " ".join(error.format_message().split())
    stop = "" if message.rstrip(")").endswith((".", "?")) else "."
    return f"{message}{stop} See '{error.ctx.command_path if error.ctx else 'npuc'} --help'."
