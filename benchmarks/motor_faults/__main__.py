"""Runs seeded trials with the motor turning, and prints the table. Linux only."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.motor_faults.actions import EDITS, FAULTS
from benchmarks.motor_faults.stops import STOPS
from benchmarks.motor_faults.trial import Outcome, run_seed


def print_table(outcomes: list[Outcome]) -> None:
    print("| Trials with | Trials | Passed | Still turning at the stop |")
    print("|---|--:|--:|--:|")
    groups = {name: [o for o in outcomes if name in o.plan.actions] for name in FAULTS | EDITS}
    groups |= {f"stop by {name}": [o for o in outcomes if o.plan.stop == name] for name in STOPS}
    for title, group in (groups | {"All": outcomes}).items():
        if group:
            passed, turning = sum(not o.failure for o in group), sum(o.turning for o in group)
            print(f"| {title} | {len(group)} | {passed} | {turning} |")
    print(f"\nFailures excused by a measured stall: {sum(len(o.excused) for o in outcomes)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.motor_faults", description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=4, help="trials at a time")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.trials)
    outcomes = []
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        for outcome in pool.map(run_seed, seeds):
            outcomes.append(outcome)
            verdict = f"FAILED: {outcome.failure}" if outcome.failure else "ok"
            for line in (*(f"excused: {text}" for text in outcome.excused), verdict):
                print(
                    f"--seed {outcome.plan.seed} --trials 1 ({outcome.plan}): {line}",
                    file=sys.stderr,
                )
    print_table(outcomes)
    return 1 if any(outcome.failure for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
