"""The commands that talk to the running service, and safe-state."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daq_service.cli import options
from daq_service.cli.options import Commands, DataDir, Json, OptionGroup, Yes, number
from daq_service.cli.output import print_json, say, warn
from daq_service.errors import InputError, OperationError

if TYPE_CHECKING:
    from daq_service.client.connection import Client

app = Commands()


@dataclass
class Remote(OptionGroup):
    rig: Annotated[
        str | None, typer.Option(metavar="FILE|NAME", help="Chooses the service of this rig.")
    ] = None
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Chooses the service of this data folder.")
    ] = None
    url: Annotated[
        str | None, typer.Option(help="The service's address. A remote one needs RIGWATCH_TOKEN.")
    ] = None
    json: Json = False

    def connect(self, timeout_s: float = 30) -> "Client":
        from daq_service.client.connection import Client

        return Client(self.url, rig=self.rig, data=self.data, timeout_s=timeout_s)

    def print(self, reply: str) -> None:
        if self.json:
            print_json({"accepted": True, "text": reply})
        else:
            say(reply)


def _look(client: "Client") -> dict[str, Any]:
    """The control loop's status, or nothing while acquisition does not report."""
    return client.status()["control"] or {}


def _confirming(
    send: Callable[[bool], str], yes: bool, subject: str, control: dict[str, Any]
) -> str:
    """Asks only if the service says that a real motor would start."""
    from daq_service.cli.keyboard import confirm
    from daq_service.client.connection import UnconfirmedError

    try:
        return send(yes)
    except UnconfirmedError as reason:
        if not control:
            raise OperationError(
                "acquisition does not report, so the rig's state is unknown; see `rigwatch status`"
            ) from None
        if not confirm(f"{subject}\nCareful: {reason}. Are the guards on and everyone clear?"):
            raise OperationError(
                "not confirmed, so nothing moved; answer y or pass --yes"
            ) from None
    return send(True)


@app.command("start")
def start(
    remote: Remote,
    schedule: Annotated[Path, typer.Argument(help="The schedule file.")],
    specimen: options.Specimen = None,
    label: options.Label = None,
    severity: options.Severity = None,
    yes: Yes = False,
) -> None:
    """Run a schedule on the running service."""
    from daq_service.client.connection import read_schedule

    # Read only once, so that an edit made during the question does not change what starts.
    content = read_schedule(schedule)
    client = remote.connect()
    control = _look(client)
    if control.get("state") == "idle" and control.get("resumes"):
        warn(
            f"A new start discards the place in {control['resumes']}. "
            "To go on with it instead, use `rigwatch resume`."
        )

    def send(confirmed: bool) -> str:
        try:
            return client.start(
                content,
                specimen=specimen,
                label=label,
                severity=severity,
                confirmed=confirmed,
                seen=control.get("situation"),
            )
        except InputError as error:
            raise InputError(f"{schedule}: {error}") from None

    remote.print(_confirming(send, yes, f"Start {schedule}.", control))


@app.command("set")
def set_point(
    remote: Remote,
    speed_rpm: Annotated[float | None, number("RPM", "Motor speed.")] = None,
    load_percent: Annotated[float | None, number("PERCENT", "Brake load.")] = None,
    yes: Yes = False,
) -> None:
    """Set the speed, the load or both by hand, within the rig's limits."""
    if speed_rpm is None and load_percent is None:
        raise InputError("nothing to set; give --speed-rpm, --load-percent or both")
    client = remote.connect()
    control = _look(client)
    kept = (control.get("manual") or control).get("load_percent")
    load = kept if load_percent is None else load_percent
    loaded = "the load as it is set at the rig" if load is None else f"{load:g} % load"

    def send(confirmed: bool) -> str:
        seen = control.get("situation")
        return client.set(speed_rpm, load_percent, confirmed=confirmed, seen=seen)

    remote.print(_confirming(send, yes, f"Run at {speed_rpm or 0:g} rpm with {loaded}.", control))


@app.command("pause")
def pause(remote: Remote) -> None:
    """Ramp to rest, keeping the place in the schedule."""
    remote.print(remote.connect().pause())


@app.command("resume")
def resume(remote: Remote, yes: Yes = False) -> None:
    """Repeat the interrupted step and go on, or answer a prompt."""
    client = remote.connect()
    control = _look(client)
    if control.get("state") == "prompt":
        subject = f"This must be done: {control['cause']}"
    else:
        subject = f"Go on with {control.get('resumes') or 'nothing: no test is waiting'}."

    def send(confirmed: bool) -> str:
        return client.resume(confirmed=confirmed, seen=control.get("situation"))

    remote.print(_confirming(send, yes, subject, control))


@app.command("stop")
def stop(remote: Remote) -> None:
    """Stop the motor. If the service does not answer, do as safe-state does.

    Of several services, it stops the one whose rig moves. If several move, it pauses them all.
    """
    from daq_service.operations import stopping

    remote.print(stopping.stop(remote.rig, remote.data, remote.url, warn))


@app.command("reset")
def reset(remote: Remote) -> None:
    """Clear a trip. The motor stays at rest."""
    remote.print(remote.connect().reset())


@app.command("ack")
def acknowledge(
    remote: Remote,
    alarm: Annotated[str | None, typer.Argument(help="Its id in `status`. Default: all.")] = None,
) -> None:
    """Acknowledge alarms."""
    remote.print(remote.connect().acknowledge(alarm))


@app.command("reload")
def reload(remote: Remote) -> None:
    """Read the rig file's limits, monitors, machine and alarms again, while recording goes on."""
    remote.print(remote.connect().reload())


@app.command("status")
def status(
    remote: Remote,
    link: Annotated[
        bool, typer.Option("--link", help="Print a one-time link that unlocks the dashboard.")
    ] = False,
) -> None:
    """Show the rig's state, sources, alarms and latest results."""
    from daq_service.cli.status_text import describe_status

    client = remote.connect(timeout_s=10)
    if link:
        remote.print(client.dashboard_link())
    elif remote.json:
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
    from daq_service.operations.safe_state import bring_to_safe_state

    say(bring_to_safe_state(rig_path, data, unless_held=unless_held, warn=warn))
