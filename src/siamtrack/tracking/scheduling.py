"""Update the Siamese branch of many targets: one by one, side by side on threads, or in one batch."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from siamtrack.core.reloadable import Reloadable
from siamtrack.engines import BatchEngine, Engine, Query, Response
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import SiameseTarget


class Scheduler(Reloadable):
    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine = engine
        self._pool = ThreadPoolExecutor(threads - 1, "siamtrack") if threads > 1 else None

    def update(self, targets: Sequence[SiameseTarget], scene: Scene) -> None:
        if isinstance(self._engine, BatchEngine):
            self._in_one_batch(self._engine, targets, scene)
        elif self._pool and len(targets) > 1:
            self._side_by_side(self._pool, targets, scene)
        else:
            for target in targets:
                if query := target.begin_update(scene):
                    target.finish_update(scene, query, query.run(self._engine, scene.picture))

    @staticmethod
    def _in_one_batch(engine: BatchEngine, targets: Sequence[SiameseTarget], scene: Scene) -> None:
        queries = {target: query for target in targets if (query := target.begin_update(scene))}
        responses = engine.search_all(scene.picture, list(queries.values()))
        for (target, query), response in zip(queries.items(), responses, strict=True):
            target.finish_update(scene, query, response)

    @one_thread
    def _side_by_side(self, pool: ThreadPoolExecutor, targets: Sequence[SiameseTarget], scene: Scene) -> None:
        """The pool runs the network, which needs no GIL. This thread does the rest, and helps when it would wait."""
        waiting: deque[tuple[SiameseTarget, Query, Future[Response]]] = deque()
        for target in targets:
            if query := target.begin_update(scene):
                waiting.append((target, query, pool.submit(query.run, self._engine, scene.picture)))
        while waiting:
            oldest = waiting[0][2]
            newest = waiting[-1][2]
            if not oldest.done() and newest.cancel():
                target, query, _ = waiting.pop()
                response = query.run(self._engine, scene.picture)
            else:
                target, query, _ = waiting.popleft()
                response = oldest.result()
            target.finish_update(scene, query, response)
