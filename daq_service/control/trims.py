"""Tells a small trim of a manual set-point from a change, after which the machine must settle."""

from collections import deque

from daq_service.control.schedule.points import SchedulePoint

TRIM_SPEED_SHARE = 0.02  # less than the slip of a loaded motor
TRIM_LOAD_PERCENT = 2.0
ADD_UP_S = 3.0


class Trims:
    def __init__(self) -> None:
        self._left: deque[tuple[float, SchedulePoint]] = deque()  # when each set-point was left

    def is_trim(self, old: SchedulePoint, new: SchedulePoint, now_s: float) -> bool:
        """Whether `new` is near every set-point of the last ADD_UP_S. It remembers `old`."""
        self._left.append((now_s, old))
        while self._left[0][0] < now_s - ADD_UP_S:
            self._left.popleft()
        return all(_near(earlier, new) for _, earlier in self._left)


def _near(old: SchedulePoint, new: SchedulePoint) -> bool:
    (old_rpm, old_percent), (new_rpm, new_percent) = old.set_points(0.0), new.set_points(0.0)
    return (
        abs(new_rpm - old_rpm) <= TRIM_SPEED_SHARE * old_rpm
        and abs(new_percent - old_percent) <= TRIM_LOAD_PERCENT
    )
