"""What the trial of a seed does."""

from dataclasses import dataclass
from random import Random

from benchmarks.motor_faults.actions import COMMANDS, EDITS, FAULTS
from benchmarks.motor_faults.stops import COMMAND_LINE, HANG_UP, HTTP, SIGNALS

SERVICE_GONE = {"service killed", "service frozen"}
# With one of these, a stop may rightly find no answer, and kill the service to reach the drive.
SILENCING = {name for name in FAULTS if name.startswith(("service", "acquisition"))}
# These two stand for many faults each.
WEIGHTS = [4 if name in ("link fault", "machine fault") else 1 for name in FAULTS]


@dataclass(frozen=True)
class Plan:
    seed: int
    manual: bool  # or else a schedule runs
    after_alarm: bool  # the actions begin once an alarm is up; otherwise it comes among them
    actions: tuple[str, ...]
    stop: str

    def __str__(self) -> str:
        began = "manual" if self.manual else "schedule"
        began += ", alarm" if self.after_alarm else ""
        return f"{began}, {', '.join(self.actions)}; stopped by {self.stop}"


def plan_of(seed: int) -> Plan:
    random = Random(seed)
    faults = dict.fromkeys(random.choices(list(FAULTS), WEIGHTS, k=random.randint(1, 2)))
    if SERVICE_GONE & faults.keys():
        faults.pop("terminal closed", None)
        stops = [*COMMAND_LINE]
    elif "terminal closed" in faults:
        stops = [HANG_UP]
    elif SILENCING & faults.keys():
        stops = [*COMMAND_LINE, *SIGNALS]
    else:
        stops = [*COMMAND_LINE, *HTTP] * 2 + [*SIGNALS]
    actions = [
        *faults,
        *random.choices(list(COMMANDS), k=random.randint(1, 3)),
        *random.sample(list(EDITS), random.randint(0, 1)),
    ]
    random.shuffle(actions)
    manual, after_alarm = random.random() < 0.5, random.random() < 0.4
    return Plan(seed, manual, after_alarm, tuple(actions), random.choice(stops))
