"""Opens the model of an experiment or a replay, which may be the reference model."""

from langchain_core.language_models import BaseChatModel

from rotwatch.judge.review.models import ModelSpec
from rotwatch.lab.models import REFERENCE
from rotwatch.lab.models.reference.model import ReferenceModel


class LabModel(ModelSpec):
    """Describes a model that may also be the reference model."""

    @property
    def is_reference(self) -> bool:
        return self.name == REFERENCE

    def open(self) -> BaseChatModel:
        return ReferenceModel(window=self.window, max_tokens=self.max_tokens) if self.is_reference else super().open()
