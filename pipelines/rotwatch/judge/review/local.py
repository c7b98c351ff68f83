"""The reader that needs no key: an entailment model, shown only the passages that bear on a question."""

from collections.abc import Iterator, Sequence

from rotwatch.judge.reading.text import language_of
from rotwatch.judge.review.entailment import EntailmentModel, require_extra
from rotwatch.judge.review.fact_claims import FactClaims
from rotwatch.judge.review.instruction_claims import InstructionClaims
from rotwatch.judge.review.questions import AskedFact, Question, ReaderAnswer

# Enough to fill the model's batches, and little to lose to a kill.
_QUESTIONS_AT_ONCE = 12


class LocalReader:
    def __init__(self, name: str, model: str) -> None:
        require_extra()
        self.name, self._model = name, model

    def read(self, questions: Sequence[Question]) -> Iterator[tuple[Question, ReaderAnswer]]:
        model = EntailmentModel(self._model)
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            group = questions[start : start + _QUESTIONS_AT_ONCE]
            claims = [
                FactClaims(AskedFact.from_json(subject), text) if kind == "fact" else InstructionClaims(subject, text)
                for _, kind, subject, text in group
            ]
            odds = model.weigh(pair for claim in claims for pair in claim.pairs)
            for question, claim in zip(group, claims, strict=True):
                answer = claim.answer(odds)
                # The model reads English, so its finding nothing in another language is no evidence.
                is_unread = answer.verdict == "dropped" and language_of(question.text) == "other"
                yield question, ReaderAnswer("unknown") if is_unread else answer
