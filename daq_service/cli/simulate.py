"""`rigwatch simulate`: devices for the real drivers to talk to, and labelled runs."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from daq_service.cli.options import Json, finite, positive
from daq_service.cli.output import print_json, print_table, progress, say
from daq_service.errors import InputError

group = typer.Typer(
    help="Simulate the rig's devices, or a labelled campaign.", no_args_is_help=True
)
app = typer.Typer()
app.add_typer(group, name="simulate")


def _numbers(option: str, text: str, lowest: float, highest: float) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if not numbers or not all(lowest <= number <= highest for number in numbers):
        raise InputError(
            f"{option} {text!r}: give numbers from {lowest:g} to {highest:g}, separated by commas"
        )
    return numbers


@group.command("dataset")
def dataset(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="The same as --data.", show_default=False)
    ] = None,
    data: Annotated[
        Path, typer.Option("--data", "--out", metavar="DIR", help="The runs go into DIR/runs.")
    ] = Path("simulated"),
    experiment: Annotated[
        Literal["helical", "bearing"],
        typer.Option(help="Ten severities of a broken tooth, or bearing faults of three sizes."),
    ] = "helical",
    label: Annotated[
        list[str] | None, typer.Option(help="Only this state, such as P1; repeat it for several.")
    ] = None,
    speeds: Annotated[str, typer.Option("--speed-rpm", metavar="A,B,...")] = "480,720,900",
    loads: Annotated[str, typer.Option("--load-percent", metavar="A,B,...")] = "0,30,60",
    repeats: Annotated[int, typer.Option(min=1, max=1000)] = 2,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=3600, callback=finite, help="Recorded at each point.")
    ] = 2.0,
    accelerometers: Annotated[int, typer.Option(min=1, max=64)] = 1,
    currents: Annotated[bool, typer.Option("--currents", help="Add the three phases.")] = False,
    tachometer: Annotated[bool, typer.Option("--tachometer", help="Add one.")] = False,
    rate: Annotated[
        float, typer.Option(metavar="HZ", min=1000, max=204_800, callback=finite)
    ] = 51_200,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    as_json: Json = False,
) -> None:
    """Write labelled runs of the simulated rig, faster than real time."""
    from daq_service.operations.simulating import simulate_dataset, simulated_source

    runs = simulate_dataset(
        folder or data,
        simulated_source(rate, accelerometers, currents=currents, tachometer=tachometer),
        _numbers("--speed-rpm", speeds, 30, 3600),
        _numbers("--load-percent", loads, 0, 100),
        experiment,
        label or (),
        repeats,
        seconds,
        seed,
        progress,
    )
    if as_json:
        print_json([run._asdict() for run in runs])
    else:
        print_table(runs[0]._fields, runs)


def _list_faults(wanted: bool) -> None:
    if wanted:
        from rigwatch_simulators.faults import FAULTS

        rows = [(name, effect, default or None) for name, (effect, default) in FAULTS.items()]
        print_table(("fault", "effect", "default VALUE"), rows)
        raise typer.Exit


PemFile = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, metavar="PEM")]


@group.command("serve")
def serve(
    rig: Annotated[Path, typer.Argument(metavar="RIG")],
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=VALUE][@FROM[-TO]]", help="Inject this; times in seconds."),
    ] = None,
    list_faults: Annotated[
        bool, typer.Option("--list-faults", callback=_list_faults, is_eager=True, help="List them.")
    ] = False,
    parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBER=COUNTS", help="Set a drive parameter, such as 8-04=0."),
    ] = None,
    factory_settings: Annotated[
        bool, typer.Option("--factory-settings", help="Start with a drive that is not set up.")
    ] = False,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", callback=positive, help="Then exit.")
    ] = None,
    tls_cert: PemFile = None,
    tls_key: PemFile = None,
    tls_client_ca: PemFile = None,
    as_json: Json = False,
) -> None:
    """Serve a simulated NI device and FC 302 at the loopback addresses in a rig file.

    While it runs, type `inject FAULT`, `clear [FAULT]`, `state` or `quit`.
    """
    from daq_service.settings.rig import load_rig
    from daq_service.simulators.serve import Simulation, read_tls

    def report(event: str, **facts: object) -> None:
        if as_json:
            print_json({"event": event, **facts})
        else:
            shown = (
                f"{key}={' '.join(map(str, value)) or 'none' if isinstance(value, list) else value}"
                for key, value in facts.items()
            )
            say(f"{event}: {', '.join(shown)}")
        sys.stdout.flush()

    tls = read_tls(tls_cert, tls_key, tls_client_ca)
    simulation = Simulation(load_rig(rig), fault or (), report)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: simulation.commands.put("quit"))
    threading.Thread(target=_read_lines, args=[simulation.commands.put], daemon=True).start()
    simulation.run(parameter or (), factory_settings, tls, duration or float("inf"))


def _read_lines(put: Callable[[str], None]) -> None:
    if sys.platform != "win32":
        # In the background of a shell, reading its terminal would suspend the whole process.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    # Unbuffered: a buffer's lock, held by this thread, would abort the interpreter's exit.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            put(line.decode(errors="replace"))
