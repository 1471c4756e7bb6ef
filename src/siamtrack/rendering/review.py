"""Tell a person which parts of a blurred clip to look at."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from siamtrack.formats.annotation import Annotation
from siamtrack.formats.tabular import label_cell
from siamtrack.rendering.blur import NOTHING, ReviewItem

_MOST_SHOWN = 3


def _some(parts: list[str]) -> str:
    more = len(parts) - _MOST_SHOWN
    return ", ".join(parts[:_MOST_SHOWN]) + (f" and {more} more" if more > 0 else "")


class ReviewList:
    """`times` has the time of each of the clip's frames, by its number."""

    def __init__(self, items: Sequence[ReviewItem], times: Mapping[int, float]) -> None:
        seconds = np.array(list(times.values()))
        ends = np.interp([(item.first, item.last) for item in items], list(times), seconds - seconds[0]).tolist()
        self._timed = list(zip(items, ends, strict=True))

    def lines(self, annotation: Annotation) -> Iterator[str]:
        yield "first_frame,last_frame,start,end,id,label,reason,hidden\n"
        for item, (start, end) in self._timed:
            label = label_cell(annotation.label(item.id))
            yield f"{item.first},{item.last},{start:.3f},{end:.3f},{item.id},{label},{item.reason},{item.hidden}\n"

    def notes(self, file_name: str) -> list[str]:
        """What is left visible comes last, where it is seen."""
        doubtful = []
        visible = []
        for item, (start, end) in self._timed:
            if item.hidden == NOTHING:
                visible.append(f"target {item.id} from {start:.1f} to {end:.1f} s")
            else:
                doubtful.append(f"{start:.1f} to {end:.1f} s ({item.reason})")
        notes = []
        if doubtful:
            notes.append(f"review the blurred clip at {_some(doubtful)}. The list is in {file_name}")
        if visible:
            notes.append(
                f"NOT HIDDEN: {_some(visible)}. A target is not blurred before its first box or after its last, "
                f"so make sure that it is out of sight there, or track it there too. The list is in {file_name}"
            )
        return notes
