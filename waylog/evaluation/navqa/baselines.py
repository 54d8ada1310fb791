"""Plain ways to answer NaVQA's questions, which parse nothing, to stand beside Waylog's scores."""

from collections.abc import Sequence

from waylog.api.memory import Memory
from waylog.projections.views import cosines
from waylog.queries.questions.answer import Answer, AnswerCandidate
from waylog.queries.questions.scenes import MemoryMode, QueryBounds, Scene, SceneText, scenes_in

CONSTANT_SECONDS = 60.0


class Baseline:
    """Answers yes to everything, a minute for any duration, and the frame that is most like the question.

    A frame's likeness is a sum of two cosines to the whole question: its best label's, and its caption's.
    """

    def __init__(self, memory: Memory, mode: MemoryMode) -> None:
        handle = memory._handle
        with handle.view() as view:
            self._scenes = scenes_in(view, QueryBounds(handle.partition, mode))
            self._texts = sorted(set().union(*(scene.texts for scene in self._scenes)))
            self._vectors, self._embed = view.vectors(self._texts), handle.embedder(view)

    def answer(self, question: str, since: float, until: float) -> Answer:
        """Answer a question from the frames of a span of time."""
        by_text = dict(zip(self._texts, cosines(self._embed([question]), self._vectors)[0], strict=True))

        def best(mentions: Sequence[SceneText]) -> float:
            return max((by_text[mention.text] for mention in mentions), default=0.0)

        def likeness(scene: Scene) -> float:
            return best(scene.labels) + best(scene.captions)

        top = max((one for one in self._scenes if since <= one.time <= until), key=likeness, default=None)
        candidates = [AnswerCandidate(top.position, top.time, "observer", "", None, [])] if top else []
        return Answer(True, "Yes.", candidates=candidates, verdict="yes", duration=CONSTANT_SECONDS)
