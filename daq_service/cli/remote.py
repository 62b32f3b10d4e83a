"""The commands that talk to the running service, and safe-state."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daq_service.cli.options import DataDir, Json, Label, Severity, Specimen, Yes, finite
from daq_service.cli.output import print_json, printable, say, warn
from daq_service.errors import InputError, OperationError

if TYPE_CHECKING:
    from daq_service.client.connection import Client

app = typer.Typer()

OfRig = Annotated[
    str | None,
    typer.Option("--rig", metavar="FILE|NAME", help="Chooses the service of this rig."),
]
OfData = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="Chooses the service of this data folder."),
]
Url = Annotated[
    str | None,
    typer.Option("--url", help="The service's address. A remote one needs RIGWATCH_TOKEN."),
]


def _connect(rig: str | None, data: Path | None, url: str | None, wait_s: float = 30) -> "Client":
    from daq_service.client.connection import Client

    return Client(url, rig=rig, data=data, timeout_s=wait_s)


def _print_reply(text: str, as_json: bool) -> None:
    if as_json:
        print_json({"accepted": True, "text": text})
    else:
        say(text)


def _confirming(send: Callable[[bool], str], yes: bool) -> str:
    """Asks only if the service says that a real motor would start."""
    from daq_service.client.connection import UnconfirmedError

    try:
        return send(yes)
    except UnconfirmedError as reason:
        try:
            question = f"Careful: {printable(str(reason))}. Are the guards on and everyone clear?"
            typer.confirm(question, abort=True, err=True)
        except typer.Abort:
            raise OperationError(
                "not confirmed, so nothing moved; answer y or pass --yes"
            ) from None
    return send(True)


@app.command("start")
def start(
    schedule: Annotated[Path, typer.Argument(help="The schedule file.")],
    specimen: Specimen = None,
    label: Label = None,
    severity: Severity = None,
    yes: Yes = False,
    rig: OfRig = None,
    data: OfData = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Run a schedule on the running service."""
    from daq_service.client.connection import read_schedule

    # Read only once, so that an edit made during the question does not change what starts.
    content = read_schedule(schedule)
    client = _connect(rig, data, url)

    def send(confirmed: bool) -> str:
        try:
            return client.start(
                content, specimen=specimen, label=label, severity=severity, confirmed=confirmed
            )
        except InputError as error:
            raise InputError(f"{schedule}: {error}") from None

    _print_reply(_confirming(send, yes), as_json)


@app.command("set")
def set_point(
    speed_rpm: Annotated[float | None, typer.Option(callback=finite, help="Motor speed.")] = None,
    load_percent: Annotated[float | None, typer.Option(callback=finite, help="Brake load.")] = None,
    yes: Yes = False,
    rig: OfRig = None,
    data: OfData = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Set the speed, the load or both by hand, within the rig's limits."""
    if speed_rpm is None and load_percent is None:
        raise InputError("nothing to set; give --speed-rpm, --load-percent or both")
    client = _connect(rig, data, url)
    _print_reply(
        _confirming(lambda sure: client.set(speed_rpm, load_percent, confirmed=sure), yes), as_json
    )


@app.command("pause")
def pause(rig: OfRig = None, data: OfData = None, url: Url = None, as_json: Json = False) -> None:
    """Ramp to rest, keeping the place in the schedule."""
    _print_reply(_connect(rig, data, url).pause(), as_json)


@app.command("resume")
def resume(
    yes: Yes = False, rig: OfRig = None, data: OfData = None, url: Url = None, as_json: Json = False
) -> None:
    """Repeat the interrupted step and go on, or answer a prompt."""
    client = _connect(rig, data, url)
    _print_reply(_confirming(lambda sure: client.resume(confirmed=sure), yes), as_json)


@app.command("stop")
def stop(rig: OfRig = None, data: OfData = None, url: Url = None, as_json: Json = False) -> None:
    """Stop the motor. If the service does not answer, do as safe-state does."""
    from daq_service.operations import stopping

    _print_reply(stopping.stop(rig, data, url, warn), as_json)


@app.command("reset")
def reset(rig: OfRig = None, data: OfData = None, url: Url = None, as_json: Json = False) -> None:
    """Clear a trip. The motor stays at rest."""
    _print_reply(_connect(rig, data, url).reset(), as_json)


@app.command("ack")
def acknowledge(
    alarm: Annotated[str | None, typer.Argument(help="Its id in `status`. Default: all.")] = None,
    rig: OfRig = None,
    data: OfData = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Acknowledge alarms."""
    _print_reply(_connect(rig, data, url).acknowledge(alarm), as_json)


@app.command("reload")
def reload(rig: OfRig = None, data: OfData = None, url: Url = None, as_json: Json = False) -> None:
    """Read the rig file's monitors and alarms again, while recording goes on."""
    _print_reply(_connect(rig, data, url).reload(), as_json)


@app.command("status")
def status(
    link: Annotated[
        bool, typer.Option("--link", help="Print a one-time link that unlocks the dashboard.")
    ] = False,
    rig: OfRig = None,
    data: OfData = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show the rig's state, sources, alarms and latest results."""
    from daq_service.cli.status_text import describe_status

    client = _connect(rig, data, url, wait_s=10)
    if link:
        _print_reply(client.dashboard_link(), as_json)
    elif as_json:
        print_json(client.status())
    else:
        say(describe_status(client.get("/api/live"), client.url))


@app.command("safe-state")
def safe_state(
    rig_path: Annotated[Path, typer.Argument(metavar="RIG")],
    data: DataDir = None,
    unless_held: Annotated[
        bool,
        typer.Option(
            "--unless-held", help="Leave the rig alone if a daemon holds it: for systemd."
        ),
    ] = False,
) -> None:
    """Stop the drive and release the brake. Exits 0 only on confirmed standstill.

    A daemon that answers is asked to stop. One that does not is killed.
    """
    from daq_service.operations.stopping import bring_to_safe_state

    say(bring_to_safe_state(rig_path, data, unless_held=unless_held, warn=warn))
