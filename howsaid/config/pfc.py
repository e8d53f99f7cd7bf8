"""The `pfc` section."""

from typing import Annotated, Literal

from pydantic import Field

from howsaid.config.base import ANY_CASE, DISTINCT, LISTED, Integer, Number, StudySettings
from howsaid.config.features import FeatureSetting


class PfcSettings(StudySettings):
    """A ranking of features by the prosodic feature criterion."""

    prosody: str
    """The column of prosody classes."""
    content: str | None = None
    """The column of content classes."""
    feature_sets: Annotated[list[FeatureSetting], LISTED, DISTINCT] = ["initial", "is11"]
    """`initial`, `is11`, `egemaps`, `compare`, a table, a model, `{path: ...}` or an extractor."""
    bins: Integer = Field(default=20, ge=2, le=1000)
    """Bins in each histogram of distances."""
    binning: Annotated[Literal["quantile", "width"], ANY_CASE] = "quantile"
    """Bins of about equal mass, or of equal width."""
    threshold: Annotated[Literal["permutation"], ANY_CASE] | Annotated[Number, Field(ge=0)] = (
        "permutation"
    )
    """The score above which a feature is prosodic: found by shuffling labels, or given."""
