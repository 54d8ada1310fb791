"""The command that downloads models ahead of their use."""

from typing import Any

import click

from waylog.api import downloads
from waylog.api.memory import Memory
from waylog.cli import display
from waylog.cli.shell import CommandReply, command, current_config, model_options


@command()
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@model_options
def download(
    memory: Memory, models: tuple[str, ...], vocabulary: str | None, **roles: str | None
) -> CommandReply:
    """Download the models that this setup needs, to run with no network.

    They are the scope's text embedder, the detector, the captioner, the image embedder, the tracker, the
    detector for --blank, and each MODEL. With a MODEL and no option, only that is downloaded.
    """
    options: dict[str, Any] = {"embedder": memory.settings()["embedder"], "config": current_config(), **roles}
    results = downloads.download(*models, **options)
    rows = [
        (model.name, f"{model.size / 1e6:.0f} MB", "already there" if model.cached else "downloaded")
        for model in results
    ]
    return CommandReply({"models": results}, lambda: display.format_table(rows))
