"""The sequencer's state as others see it: stamped on each block, and shown to people."""

from daq_service.control.messages import Progress
from daq_service.control.schedule.step_timer import Plant
from daq_service.control.sequencer import MOVING, Sequencer
from rigwatch_drivers.block import Conditions


def conditions_of(sequencer: Sequencer, plant: Plant, now_s: float, *, driven: bool) -> Conditions:
    phase = sequencer.playhead.phase if sequencer.playhead else None
    course = sequencer.course if sequencer.run_open and not sequencer.manual else None
    on_point = course is not None and sequencer.state in MOVING
    if sequencer.state in MOVING:
        settling = phase not in ("record", "done")
    else:
        # Running down after our stop. A motor that is run by hand is taken as it comes.
        settling = driven and not plant.at_rest and plant.stop_owed
    return Conditions(
        speed_rpm=plant.speed_rpm,
        load_percent=sequencer.load_percent,
        stopped=driven and plant.at_rest,
        settling=settling,
        step=course.number if course and on_point else None,
        repeat=course.point.repeat if course and on_point else None,
        specimen=course.labels.get("specimen") if course else None,
        recorded=on_point and phase == "record",
        keep=course.keeps(now_s) if course and on_point else True,
    )


def progress_of(sequencer: Sequencer, now_s: float) -> Progress | None:
    course, playhead = sequencer.course, sequencer.playhead
    if course is None or sequencer.manual:
        return None
    if playhead is None:
        return course.progress(sequencer.state if sequencer.run_open else "interrupted", 0.0)
    return course.progress(playhead.phase, playhead.elapsed_s(now_s))
