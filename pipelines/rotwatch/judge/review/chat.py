"""Any chat model as a reader. It pursues many questions at once, and sends their prompts side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from rotwatch.errors import RotwatchError
from rotwatch.judge.review.client import ChatReply, Client, Refused
from rotwatch.judge.review.inquiries import INQUIRIES, Asking
from rotwatch.judge.review.models import ModelSpec
from rotwatch.judge.review.prompts import ChatPrompt
from rotwatch.judge.review.questions import Question, ReaderAnswer

_CALLS_AT_ONCE = 8
# Ollama serves one call at a time by default, and a call that waits in its queue is timed too.
_OLLAMA_CALLS_AT_ONCE = 2
_QUESTIONS_AT_ONCE = 256


class ChatReader:
    def __init__(self, spec: ModelSpec) -> None:
        self.name, self._client = spec.name, Client(spec)
        self._calls_at_once = _OLLAMA_CALLS_AT_ONCE if spec.is_ollama else _CALLS_AT_ONCE

    def read(self, questions: Sequence[Question]) -> Iterator[tuple[Question, ReaderAnswer]]:
        self._client.stopped.clear()
        self._client.choose_settings()
        pool = ThreadPoolExecutor(self._calls_at_once, "rotwatch-reader")
        try:
            for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
                yield from self._read_together(questions[start : start + _QUESTIONS_AT_ONCE], pool)
        finally:
            self._client.stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _read_together(
        self, questions: Sequence[Question], pool: ThreadPoolExecutor
    ) -> Iterator[tuple[Question, ReaderAnswer]]:
        """Takes inquiries a step further in each round. After a failure, it still gives what was answered."""
        calls: dict[ChatPrompt, Future[ChatReply]] = {}
        waiting: dict[Question, tuple[Asking[ReaderAnswer], list[ChatPrompt]]] = {}
        for question in questions:
            inquiry = INQUIRIES[question.kind](question.subject, question.text)
            try:
                waiting[question] = inquiry, next(inquiry)
            except StopIteration as ended:
                yield question, ended.value
        failure, opening = None, None
        while waiting and not failure:
            # A server may cache only one opening, so each form is used until nothing waits for it.
            wanted = Counter(prompts[0][0] for _, prompts in waiting.values())
            opening = opening if opening in wanted else wanted.most_common(1)[0][0]
            due = {question: step for question, step in waiting.items() if step[1][0][0] == opening}
            # In this order, prompts on the same text follow one another too.
            for prompt in sorted({prompt for _, prompts in due.values() for prompt in prompts} - calls.keys()):
                calls[prompt] = pool.submit(self._ask, prompt)
            for question, (inquiry, prompts) in sorted(due.items(), key=lambda item: item[1][1][-1]):
                del waiting[question]
                try:
                    waiting[question] = inquiry, inquiry.send([calls[prompt].result() for prompt in prompts])
                except StopIteration as ended:
                    yield question, ended.value
                except Refused as refusal:
                    yield question, ReaderAnswer("unknown", refusal=str(refusal))
                except RotwatchError:
                    failure = self._failure
        if failure:
            raise failure

    def _ask(self, prompt: ChatPrompt) -> ChatReply:
        if self._client.stopped.is_set():
            raise RotwatchError("not sent")
        try:
            return self._client.ask(prompt)
        except RotwatchError as error:
            if not self._client.stopped.is_set():
                self._failure = error
                self._client.stopped.set()
            raise
