"""`init` and `check`: getting a rig's files ready, with no hardware."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daq_service.cli.options import Json
from daq_service.cli.output import print_json, print_table, printable
from daq_service.errors import InputError

if TYPE_CHECKING:
    from daq_service.settings.rig import Rig
    from daq_service.settings.schedule import Schedule, Step

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the examples inside the package. A checkout has them beside it.
EXAMPLES = _PACKAGE / "config" if (_PACKAGE / "config").is_dir() else _PACKAGE.parent / "config"
STEPS_SHOWN = 60

app = typer.Typer()


@app.command("init")
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a rig file for the simulator, one for the real bench, and schedules."""
    write_examples(folder)
    paths = folder / "rig.yaml", folder / "schedules" / "demo.yaml"
    quoted = " ".join(f'"{path}"' if " " in str(path) else str(path) for path in paths)
    typer.echo(
        f"Wrote rig.yaml (simulated), bench.yaml (real), schedules/ and bundles/ in {folder}.\n"
        f"Try: rigwatch run {quoted}"
    )


def write_examples(folder: Path) -> None:
    """Writes nothing if that would change a file that is already there."""
    from daq_service.settings.bundles import STARTER_PREFIX, STARTERS

    files = {
        folder / path.relative_to(EXAMPLES): path.read_bytes().replace(
            f"model: {STARTER_PREFIX}".encode(), b"model: bundles/"
        )
        for pattern in ("*.yaml", "schedules/*.yaml", "schedules/*.csv")
        for path in EXAMPLES.glob(pattern)
    }
    for description in STARTERS.glob("*/model.yaml"):
        for path in description.parent.iterdir():
            files[folder / "bundles" / path.relative_to(STARTERS)] = path.read_bytes()
    for path, content in sorted(files.items()):
        blocked = [p for p in path.parents if p.exists() and not p.is_dir()]
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            blocked.append(path)
        if blocked:
            raise InputError(
                f"{blocked[0]}: already exists, so nothing was written; give a new folder"
            )
    for path, content in files.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


@app.command("check")
def check(
    rig_path: Annotated[Path, typer.Argument(metavar="RIG")],
    schedule_path: Annotated[Path | None, typer.Argument(metavar="[SCHEDULE]")] = None,
    as_json: Json = False,
) -> None:
    """Validate a rig file, its models and a schedule. Prints the steps, duration and disk space."""
    from dataclasses import asdict

    from daq_service.control.schedule.check import load_checked, summarise
    from daq_service.recording.space import bytes_per_second, free_bytes
    from daq_service.settings.rig import load_rig

    rig = load_rig(rig_path)
    schedule = load_checked(schedule_path, rig) if schedule_path else None
    notes = _check_monitors(rig)
    spare = max(free_bytes(rig.data_dir) - rig.storage.reserve_bytes, 0)
    per_hour = round(3600 * bytes_per_second(rig.sources))
    report: dict[str, Any] = {"rig": rig.name, "bytes_per_hour": per_hour, "spare_bytes": spare}
    lines = [
        f"{rig_path} is valid: {len(rig.channel_kinds)} channels, {len(rig.monitors)} monitors, "
        f"drive {rig.drive.driver if rig.drive else 'none'}, "
        f"load {rig.load.driver if rig.load else 'none'}. It records {_size(per_hour)} an hour."
    ]
    if schedule:
        summary = summarise(schedule, rig)
        report |= {"schedule": schedule.name, **asdict(summary), "fits": summary.bytes <= spare}
        waits = f", plus {summary.prompts} prompts" if summary.prompts else ""
        lines += [
            f"{schedule_path} is valid: {summary.steps} steps{waits}.",
            f"Duration: about {timedelta(seconds=round(summary.duration_s))}.",
            f"Disk space: about {_size(summary.bytes)}, of {_size(spare)} free.",
        ]
        if summary.bytes > spare:
            notes.append("it does not fit here and would be refused; free space, or use `keep`")
        if rig.load is None and any(any(s.values("load_percent")) for _, s, _ in schedule.walk()):
            notes.append("the rig has no `load` section, so each change of load is a prompt")
    if as_json:
        print_json(report | {"notes": notes})
        return
    if schedule:
        _print_steps(schedule)
    typer.echo(printable("\n".join(lines + [f"Note: {note}." for note in notes])))


def _check_monitors(rig: "Rig") -> list[str]:
    """Fit each model to its channels as the service would. Returns what only the device can say."""
    from daq_service.scoring.planning import RigPlanner

    planner = RigPlanner(rig)
    planner.check()
    if all(source.driver == "simulator" for source in rig.sources.values()):
        return []
    return [
        f"{bundle.folder.name} was trained on the simulator, and will be refused on a real source"
        for bundle in planner.bundles.values()
        if bundle.spec.simulated
    ]


def _print_steps(schedule: "Schedule") -> None:
    rows = [
        (
            times * (step.matrix.size if step.matrix else 1),
            _setting(step, step.values("speed_rpm")),
            _setting(step, step.values("load_percent")),
            None if step.prompt else step.settle_s,
            None if step.prompt else step.recorded_s,
            f"prompt: {step.prompt}" if step.prompt else step.name,
        )
        for _, step, times in schedule.walk()
    ]
    more = f" (the first {STEPS_SHOWN} of {len(rows)} entries)" if len(rows) > STEPS_SHOWN else ""
    columns = ("times", "speed_rpm", "load_percent", "settle_s", "record_s", "step")
    print_table(columns, rows[:STEPS_SHOWN], schedule.name + more)


def _setting(step: "Step", values: tuple[float, ...]) -> str | None:
    for kind in ("ramp", "sine", "square", "profile"):
        shape = getattr(step, kind)
        if shape and any(values is column for _, column in shape):
            return f"{kind} {min(values):g} to {max(values):g}"
    if len(values) > 6:
        return f"{len(values)} from {min(values):g} to {max(values):g}"
    return ", ".join(f"{value:g}" for value in values) or None


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
