"""Fails unless Perfetto imports all that is in each Chrome trace, as it is written."""

import json
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from importer import query

Event = dict[str, Any]

SLICES = """
    select slice.id, pid, thread.name as track, ts, dur, slice.name, depth from slice
    join thread_track on track_id = thread_track.id
    join thread using (utid) join process using (upid)
"""
ARROWS = "select slice_out, slice_in from flow"
COMPLAINTS = """
    select name, value from stats where value > 0 and severity in ('error', 'data_loss')
"""


class Slice(NamedTuple):
    """Its times are in nanoseconds."""

    process: int
    track: str
    start: int
    duration: int
    name: str


class Contents(NamedTuple):
    slices: Counter[Slice]
    arrows: Counter[tuple[Slice, Slice]]


def nanoseconds(microseconds: Decimal) -> int:
    return round(microseconds * 1000)


def written(trace: bytes) -> Contents:
    """What the file means to say."""
    events: list[Event] = json.loads(trace, parse_float=Decimal)["traceEvents"]
    tracks = {
        (event["pid"], event["tid"]): event["args"]["name"]
        for event in events
        if (event["ph"], event["name"]) == ("M", "thread_name")
    }
    slices: list[Slice] = []
    ends: dict[tuple[int, str], Slice] = {}
    for event in events:
        if event["ph"] == "M":
            continue
        place = event["pid"], tracks[event["pid"], event["tid"]]
        time = nanoseconds(event["ts"])
        if event["ph"] == "X":
            slices.append(Slice(*place, time, nanoseconds(event["dur"]), event["name"]))
        else:
            # A run's arrows follow its slices, so the search is short.
            ends[event["id"], event["ph"]] = next(
                s
                for s in reversed(slices)
                if s[:2] == place and s.start <= time <= s.start + s.duration
            )
    arrows = ((ends[arrow, "s"], ends[arrow, "f"]) for arrow in {id for id, _ in ends})
    return Contents(Counter(slices), Counter(arrows))


def check(path: Path) -> bool:
    trace = path.read_bytes()
    rows, flows, complaints = query(trace, [SLICES, ARROWS, COMPLAINTS])
    slices = {row[0]: Slice(*row[1:-1]) for row in rows}
    arrows = ((slices[earlier], slices[later]) for earlier, later in flows)
    ours, theirs = written(trace), Contents(Counter(slices.values()), Counter(arrows))

    faults = {
        "slices lost or changed": (ours.slices - theirs.slices).total(),
        "slices nested in another": sum(depth > 0 for *_, depth in rows),
        "arrows lost or moved": (ours.arrows - theirs.arrows).total(),
        "no slices at all": int(not ours.slices),
        **dict(complaints),
    }
    print(
        f"{path.name}: {len(slices)} of {ours.slices.total()} slices",
        f"and {len(flows)} of {ours.arrows.total()} arrows,",
        f"on {len({s[:2] for s in ours.slices})} tracks",
    )
    for fault, count in faults.items():
        if count:
            print(f"  {fault}: {count}")
    return not any(faults.values())


if __name__ == "__main__":
    verdicts = [check(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if verdicts and all(verdicts) else 1)
