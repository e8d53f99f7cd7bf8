"""From a study's settings to its systems: their inputs, estimators and grids."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from howsaid.config.features import FeatureSetting
from howsaid.config.fine_tuning import FineTuning
from howsaid.config.fusion import PAPER_METHODS, FusionSettings, SystemSettings
from howsaid.corpora.cells import normalize_name
from howsaid.errors import UserError, format_list, format_suggestion
from howsaid.experiment.dataset import LAYERS
from howsaid.experiment.estimators.base import HEAD_ONLY_ESTIMATORS
from howsaid.experiment.inputs import TFIDF, WORDS, InputSpec
from howsaid.experiment.spec import SystemSpec
from howsaid.features.base import InputType
from howsaid.features.hub import PretrainedModel
from howsaid.features.spec import BUILTIN_EXTRACTORS
from howsaid.models.spec import MODALITIES, POOLINGS, list_grid_keys
from howsaid.planning import fusion_settings
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.fusion_settings import MODALITY_KEYS, NETWORK_KEYS, SHARED_KEYS, is_changed
from howsaid.registry import find_source_file, is_reference

MAX_GRID_POINTS = 1000
INPUT_TYPES: dict[str, InputType] = {"acoustic": "audio", "lexical": "text"}
# The array that a model takes from each kind of extractor; otherwise "values".
ARRAY_NAMES = {"mfb": "steps", "initial": "syllables", "encoder": LAYERS}
BASELINE_FEATURES = {"acoustic_features": "is11", "lexical_features": TFIDF}
MISSING_DATA = {
    "acoustic": "the corpus has no recordings (name their column as `file`)",
    "lexical": "the corpus has no text (name its column as `text`, or set `transcribe`)",
}
NO_WORD_VECTORS = "no word vectors are given (set `word_vectors` or `lexical_features`)"
# Names that a study's models/ directory uses for other files.
RESERVED_NAMES = ("code", "study.json")


@dataclass
class SystemResolver:
    """Resolves the systems of one study.

    Attributes:
        available: The modalities for which every corpus of the study has data.
        label_columns: The columns that a table of stored features must not supply as features.
    """

    study: FusionSettings
    available: Collection[str]
    label_columns: list[str]
    features: FeaturePlanner
    notes: list[str] = field(default_factory=list)
    inherited_keys: set[str] = field(default_factory=set)

    def resolve_systems(self) -> dict[str, SystemSpec]:
        """Return the study's systems by name, or raise a UserError with all their problems."""
        self._reject_contradictions()
        systems, problems = {}, []
        for name, settings in self._list_requested_systems().items():
            try:
                systems[name] = self._resolve_system(name, settings)
            except UserError as error:
                prefix = f"systems.{name}: " if self.study.systems else ""
                problems += [prefix + problem for problem in error.problems]
        if problems:
            raise UserError(*dict.fromkeys(problems))
        changed_grid = {k: v for k, v in self.study.grid if is_changed(self.study.grid, k)}
        unused = fusion_settings.check_grid_use(changed_grid, self.inherited_keys, systems)
        unused += [
            k for k in SHARED_KEYS if is_changed(self.study, k) and k not in self.inherited_keys
        ]
        if errors := [
            key for key in unused if key in ("feature_selection", "augmentation", "fine_tuning")
        ]:
            raise UserError(
                f"{format_list(errors)} would have no effect on {format_list(systems)}. Remove it."
            )
        if unused:
            self.notes.append(f"None of this study's methods uses {format_list(unused)}.")
        return systems

    def _reject_contradictions(self) -> None:
        """Refuse study-level settings that could have no effect with any choice of methods."""
        study = self.study
        problems = [
            f"`{key}` has no effect, because {MISSING_DATA[modality]}."
            for modality, keys in MODALITY_KEYS.items()
            for key in keys
            if is_changed(study, key) and not self._has_data(modality, getattr(study, keys[0]))
            if not study.systems
        ]
        if study.word_vectors and is_changed(study, "lexical_features") and not study.systems:
            problems.append("`word_vectors` has no effect beside `lexical_features`. Remove one.")
        if problems:
            raise UserError(*problems)

    def _list_requested_systems(self) -> dict[str, SystemSettings]:
        study = self.study
        if study.systems:
            names = list(study.systems)
        elif study.methods:
            names = [method.rpartition(":")[2] for method in study.methods]
        else:
            return {method: SystemSettings() for method in self._choose_default_methods()}
        keys = [normalize_name(name) for name in (*RESERVED_NAMES, *names)]
        if clashes := [
            n for n in names if keys.count(normalize_name(n)) > 1 or n.endswith(".safetensors")
        ]:
            raise UserError(
                f"systems: the name {format_list(clashes)} is reserved or differs from another "
                "only in letter case. Each name becomes a directory; choose another."
            )
        methods = zip(names, study.methods or (), strict=False)
        return study.systems or {name: SystemSettings(method=method) for name, method in methods}

    def _choose_default_methods(self) -> list[str]:
        settings = fusion_settings.merge_settings(self.study, SystemSettings())
        reasons = {m: r for m in MODALITIES if (r := self._explain_missing_input(m, settings))}
        methods = [m for m in PAPER_METHODS if not reasons.keys() & set(POOLINGS[m].modalities)]
        if not methods:
            raise UserError(f"no method can run: {'; '.join(reasons.values())}.")
        if reasons:
            self.notes.append(
                f"Only {format_list(methods)} is run, because {'; '.join(reasons.values())}."
            )
        return methods

    def _has_data(self, modality: str, setting: FeatureSetting) -> bool:
        return modality in self.available or not isinstance(setting, str)

    def _explain_missing_input(self, modality: str, settings: SystemSettings) -> str | None:
        setting = getattr(settings, f"{modality}_features")
        if not self._has_data(modality, setting):
            return MISSING_DATA[modality]
        return (
            NO_WORD_VECTORS
            if _is_named(setting, "word_vectors") and not settings.word_vectors
            else None
        )

    def _resolve_system(self, name: str, given: SystemSettings) -> SystemSpec:
        method = given.method or name.lower()
        if is_reference(method):
            find_source_file(method)
        elif method not in (builtin_methods := (*POOLINGS, "late", "baseline")):
            key = "method" if self.study.systems else "methods"
            hint = format_suggestion(method, builtin_methods)
            hint += (
                "" if given.method else " A system without `method` uses its name as the method."
            )
            raise UserError(f"{key}: '{method}' is not known. {hint}")
        system, used_keys = self._build_system(name, method, given)
        fusion_settings.reject_unused_keys(given, used_keys, method)
        if all(part.estimator in HEAD_ONLY_ESTIMATORS for part in system.components or [system]):
            self._accept_network_settings(system, given)
        elif unused := fusion_settings.check_grid_use(given.grid, system.grid, [name]):
            if not system.grid and method == "baseline":
                raise UserError("`grid` would have no effect on the method 'baseline'. Remove it.")
            self.notes.append(f"The system {name} does not use {format_list(unused)}.")
        inherited = {k for k in used_keys if getattr(system.settings, k) == getattr(self.study, k)}
        inherited |= ({"fine_tuning"} & used_keys) - given.model_fields_set
        self.inherited_keys |= inherited | ({"training"} & used_keys)
        if not system.is_user_model:
            self.inherited_keys |= system.grid.keys() - given.grid.keys()
        return system

    def _accept_network_settings(self, system: SystemSpec, given: SystemSettings) -> None:
        """Note the settings of networks that `system`, which has none, is `given` or inherits."""
        grid = fusion_settings.merge_grid(self.study, given)
        grid_keys = {*list_grid_keys("acoustic", ["encoded"])} | given.grid.keys()
        self.inherited_keys |= grid_keys - given.grid.keys()
        unused = [key for key in ("search", "seeds") if is_changed(system.settings, key)]
        unused += [f"grid.{key}" for key in sorted(grid_keys) if is_changed(grid, key)]
        if unused:
            self.notes.append(
                f"The system {system.name} does not use {format_list(unused)}: the head on one "
                "encoder is a ridge regression."
            )

    def _build_system(
        self, name: str, method: str, given: SystemSettings
    ) -> tuple[SystemSpec, set[str]]:
        """Return the system, and the shared keys that have an effect on it."""
        settings = fusion_settings.merge_settings(self.study, given)
        if method == "baseline":
            settings = self._choose_baseline_features(settings, given)
        if tuning := settings.fine_tuning:
            tuning = tuning.model_copy(update={"learning_rate": tuning.get_learning_rate()})
            settings = settings.model_copy(update={"fine_tuning": tuning})
        modalities = self._choose_modalities(method, settings)
        components: list[SystemSpec] = []
        estimator: str | None = None
        if method == "late":
            parts = [
                self._build_system(
                    f"{name} ({m})", m, given.model_copy(update={"modalities": None})
                )
                for m in modalities
            ]
            components = [component for component, _ in parts]
            inputs = {m: spec for part in components for m, spec in part.inputs.items()}
            grid = {key: values for part in components for key, values in part.grid.items()}
            used_keys = set().union(*(keys for _, keys in parts))
        else:
            inputs = {m: self._resolve_input(m, method, settings) for m in modalities}
            estimator, used_keys = _choose_estimator(method, inputs, settings)
            has_grid = estimator not in ("baseline", *HEAD_ONLY_ESTIMATORS)
            grid = dict(self._resolve_grid(method, inputs, given) if has_grid else {})
        settings = fusion_settings.reset_unused_keys(settings, used_keys).model_copy(
            update={"method": method, "modalities": modalities, "grid": grid}
        )
        return SystemSpec(name, method, inputs, estimator, grid, settings, components), used_keys

    def _choose_baseline_features(
        self, settings: SystemSettings, given: SystemSettings
    ) -> SystemSettings:
        """Use IS11 and TF-IDF in place of the study's features for networks."""
        given_keys = {
            key.replace("word_vectors", "lexical_features") for key in given.model_fields_set
        }
        values = {
            key: default
            for key, default in BASELINE_FEATURES.items()
            if key not in given_keys and _is_for_networks(getattr(settings, key))
        }
        return settings.model_copy(update=values)

    def _choose_modalities(self, method: str, settings: SystemSettings) -> list[str]:
        reasons = {m: r for m in MODALITIES if (r := self._explain_missing_input(m, settings))}
        requested = [m for m in MODALITIES if m in (settings.modalities or ())]
        if method in POOLINGS or method == "late":
            modalities = list(POOLINGS[method].modalities if method in POOLINGS else MODALITIES)
            if requested and requested != modalities:
                raise UserError(
                    f"modalities: the method '{method}' always takes {' and '.join(modalities)}. "
                    "Remove `modalities`, or choose another method."
                )
        else:
            modalities = (
                requested or [m for m in MODALITIES if m not in reasons] or list(MODALITIES)
            )
        if blocking := [reasons[m] for m in modalities if m in reasons]:
            raise UserError(f"{method} cannot run, because {'; '.join(blocking)}.")
        return modalities

    def _resolve_input(self, modality: str, method: str, settings: SystemSettings) -> InputSpec:
        key = f"{modality}_features"
        setting = getattr(settings, key)
        if modality == "lexical" and _is_named(setting, TFIDF):
            if method != "baseline":
                raise UserError(f"{key}: 'tfidf' is for the method 'baseline' only.")
            return InputSpec(TFIDF)
        if modality == "lexical" and _is_named(setting, "word_vectors"):
            assert settings.word_vectors
            if not settings.word_vectors.is_file():
                raise UserError(
                    f"word_vectors: there is no file {settings.word_vectors.absolute()}. Correct "
                    "the path; a relative one starts at the working directory."
                )
            return InputSpec(WORDS, word_vectors=settings.word_vectors)
        training = settings.training
        try:
            extractor = self.features.resolve_extractor(
                setting,
                INPUT_TYPES[modality],
                training.device,
                training.precision,
                self.label_columns,
            )
        except UserError as error:
            raise UserError(f"{key}: {error}") from error
        if settings.fine_tuning and extractor.model and method in POOLINGS:
            frozen_count = _count_frozen_layers(settings.fine_tuning, extractor.model, method)
            extractor = replace(extractor, frozen_layer_count=frozen_count)
        takes_steps = extractor.kind == "encoder" and (
            method == "attention" or is_reference(method)
        )
        return InputSpec(
            "steps" if takes_steps else ARRAY_NAMES.get(extractor.kind, "values"), extractor
        )

    def _resolve_grid(
        self, method: str, inputs: dict[str, InputSpec], given: SystemSettings
    ) -> dict[str, list[Any]]:
        if is_reference(method):
            grid = dict(given.grid)
        else:
            merged = fusion_settings.merge_grid(self.study, given)
            keys = list_grid_keys(method, [spec.stream_kind for spec in inputs.values()])
            # Smallest first, since a tie in selection goes to the earlier point.
            grid = {key: sorted(getattr(merged, key)) for key in keys}
        if (size := math.prod(map(len, grid.values()))) > MAX_GRID_POINTS:
            raise UserError(
                f"grid: {size:,} points are over the limit of {MAX_GRID_POINTS:,}. "
                "List fewer values."
            )
        return grid


def _is_named(setting: FeatureSetting, name: str) -> bool:
    return isinstance(setting, str) and normalize_name(setting) == name


def _is_for_networks(setting: FeatureSetting) -> bool:
    """Tell whether `setting` is the paper's features or a pretrained model."""
    if not isinstance(setting, str) or is_reference(setting):
        return False
    return normalize_name(setting) not in BUILTIN_EXTRACTORS.keys() - {"mfb"}


def _count_frozen_layers(settings: FineTuning, model: PretrainedModel, method: str) -> int:
    """Return the number of `model`'s layers that stay frozen, if `method` can be fine-tuned."""
    if method == "attention":
        raise UserError(
            "fine_tuning: the method 'attention' reads stored steps, which cannot be fine-tuned. "
            "Choose another method, or set `fine_tuning: null` for this system."
        )
    if settings.layer_count != "all" and settings.layer_count > model.layer_count:
        raise UserError(
            f"fine_tuning.layer_count: '{model.name}' has {model.layer_count} layers, but found "
            f"{settings.layer_count}. Lower it, or write `all`."
        )
    return settings.count_frozen_layers(model.layer_count)


def _choose_estimator(
    method: str, inputs: dict[str, InputSpec], settings: SystemSettings
) -> tuple[str, set[str]]:
    """Return the estimator's name, and the shared keys that have an effect with it."""
    used_keys = {key for modality in inputs for key in MODALITY_KEYS[modality]}
    if all(spec.array_name != WORDS for spec in inputs.values()):
        used_keys.discard("word_vectors")
    if settings.augmentation and "acoustic" in inputs and inputs["acoustic"].kind == "stored":
        raise UserError("augmentation: stored features cannot be computed for augmented audio.")
    if method == "baseline":
        has_model = any(spec.extractor and spec.extractor.uses_device for spec in inputs.values())
        return "baseline", used_keys | ({"training"} if has_model else set())
    used_keys |= set(NETWORK_KEYS)
    encoders = [modality for modality, spec in inputs.items() if spec.kind == "encoder"]
    if not encoders or is_reference(method):
        return "network", used_keys
    if settings.feature_selection and "acoustic" in encoders:
        raise UserError(
            "feature_selection: an encoder's head needs whole layers. Use `method: baseline`, or "
            "features such as `is11`."
        )
    if settings.fine_tuning:
        return "fine_tuning" if len(inputs) == 1 else "tuned_residual", used_keys | {"fine_tuning"}
    return "ridge" if len(inputs) == 1 else "residual", used_keys
