"""The commands that help a lab set up."""

from pathlib import Path
from typing import Annotated

import typer

import reportgen
from reportgen.cli.console import progress, say, say_json, say_table
from reportgen.cli.options import Basics, command

app = typer.Typer()


@command(app)
def env(
    script: Annotated[
        bool, typer.Option("--script", help="Print a shell script that does the same without Python 3.11.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Print this host's environment as JSON, to save beside the logs."""
    if script:
        typer.echo(reportgen.env_script(), nl=False)
        return
    with progress():
        captured = reportgen.env()
    say_json(captured)


@command(app)
def devices(options: Basics) -> None:
    """List the device catalogue, with each entry's source."""
    listed = reportgen.devices(options.settings())
    if options.wants_text({"devices": listed}):
        say_table(
            ["ID", "NAME", "GB/s", "FP64", "FP32", "FP16 MATRIX", "SOURCE"],
            [
                [
                    *(device.id, device.name, device.bandwidth_gbs),
                    *(device.vector_tflops.get("fp64"), device.vector_tflops.get("fp32")),
                    device.matrix_tflops.get("fp16"),
                    "; ".join(dict.fromkeys([device.source, *device.configured.values()])),
                ]
                for device in listed
            ],
        )
        say("Peaks are in TFLOP/s. --json gives every precision.")


@command(app)
def init(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOGS]... [FILE.toml]", help="Logs to look at, and the config to write."),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx", help="Write a workbook to start a template from.")
    ] = None,
) -> None:
    """Write a commented reportgen.toml, with drafts for the tables in LOGS that no format knows."""
    if template:
        say(f"Wrote {reportgen.init_template(template)}")
        if not paths:
            return
    logs = list(paths or ())
    config = logs.pop() if logs and logs[-1].suffix == ".toml" else Path("reportgen.toml")
    with progress():
        written = reportgen.init(config, logs)
    say(f"Wrote {written}")
    if logs:
        say("At its end are drafts for any tables that no format knows. Check each, and uncomment it.")
