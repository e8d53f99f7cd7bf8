"""The top level of a config."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from howsaid.config.base import Name, Settings, UserPath
from howsaid.config.corpus import CorpusSettings
from howsaid.config.fusion import FusionSettings
from howsaid.config.pfc import PfcSettings
from howsaid.errors import format_suggestion

# A section whose studies are all commented out reads as null.
MAY_BE_EMPTY = BeforeValidator(lambda section: {} if section is None else section)


class Config(Settings):
    """A project."""

    corpora: dict[Name, CorpusSettings] = Field(min_length=1)
    """The corpora, by name."""
    fusion: Annotated[dict[Name, FusionSettings], MAY_BE_EMPTY] = {}
    """The fusion studies, by name."""
    pfc: Annotated[dict[Name, PfcSettings], MAY_BE_EMPTY] = {}
    """The PFC studies, by name."""
    cache: UserPath = Path("results/cache")
    """Where features and trainings are kept. Projects may share one directory."""

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        references = [(f"pfc.{name}", study.corpus) for name, study in self.pfc.items()]
        for name, study in self.fusion.items():
            references += [(f"fusion.{name}", corpus) for corpus in study.corpus_names]
            references += [
                (f"fusion.{name}.test_sets.{set_name}", test_set.corpus)
                for set_name, test_set in study.test_sets.items()
            ]
        for key, corpus in references:
            if corpus not in self.corpora:
                raise ValueError(
                    f"{key}.corpus: there is no corpus '{corpus}' under 'corpora'. "
                    f"{format_suggestion(corpus, self.corpora)}"
                )
        return self
