"""The CSV that `siamtrack track` writes."""

from collections.abc import Iterable

HEADER = "frame,time,id,x,y,w,h,score,lost\n"


def format_row(frame: int, time: float, target: int, box: Iterable[float], score: float, lost: bool) -> str:
    numbers = ",".join(f"{round(value, 3) + 0.0:.12g}" for value in box)
    return f"{frame},{round(time, 6):.12g},{target},{numbers},{score:.3f},{lost:d}\n"
