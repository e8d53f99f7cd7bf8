"""The values of `acoustic_features` and `lexical_features`."""

from howsaid.config.base import Settings, UserPath


class StoredFeatures(Settings):
    """Features that were computed outside howsaid."""

    path: UserPath
    """A `.npy` pattern with `{id}`, or a table with an `id` column."""


FeatureSetting = str | StoredFeatures
