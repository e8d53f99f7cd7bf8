"""Model specifications, and the registries of poolings and streams. Imports no torch."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from howsaid.registry import ComponentSpec

MODALITIES = ("acoustic", "lexical")
# An optional input of the built-in network: one step of `output_size` values, added to the outputs.
OFFSET_INPUT = "offset"
GRID_KEYS = ("conv_kernels", "gru_layers", "gru_width", "dense_width", "cbp_width")
FUSION_REFERENCE = "howsaid.models.fusion:FusionModel"

# A key of STREAMS.
StreamKind = str


@dataclass(frozen=True)
class ModelSpec:
    """The constructor call of an `nn.Module`.

    Attributes:
        component: The class, and the keyword arguments that are not searched.
        input_sizes: The number of features in a step, by modality.
        output_size: The number of outputs for an utterance.
        hyperparameters: The keyword arguments of one grid point: JSON scalars or lists.
    """

    component: ComponentSpec
    input_sizes: Mapping[str, int]
    output_size: int
    hyperparameters: Mapping[str, Any]

    @cached_property
    def key(self) -> str:
        """A string that is equal for equal constructor calls."""
        return json.dumps(asdict(self), sort_keys=True, default=dict)


@dataclass(frozen=True)
class StreamSpec:
    """A module that maps one modality's SequenceBatch to states of width 2 × gru_width.

    Attributes:
        reference: The class. It takes `input_size`, `grid_keys` and its options by keyword.
        grid_keys: The hyperparameters that the class takes.
        is_stackable: Whether `forward` accepts a leading model axis on inputs and parameters, and
            uses neither random numbers nor statistics of the batch.
    """

    reference: str
    grid_keys: tuple[str, ...] = ("gru_width",)
    is_stackable: bool = True


@dataclass(frozen=True)
class PoolingSpec:
    """A module that maps the states of `modalities` to (..., batch_size, output_size).

    Attributes:
        label: The name in reports.
        reference: A subclass of `howsaid.models.pooling.Pooling`.
        modalities: The modalities that it takes.
        grid_keys: The hyperparameters that the class takes by keyword, after `input_size`.
        is_stackable: Whether `forward` accepts a leading model axis on inputs and parameters, and
            uses neither random numbers nor statistics of the batch.
    """

    label: str
    reference: str
    modalities: tuple[str, ...] = MODALITIES
    grid_keys: tuple[str, ...] = ()
    is_stackable: bool = True


STREAMS: dict[StreamKind, StreamSpec] = {
    "filterbanks": StreamSpec(
        "howsaid.models.streams:FilterbankStream", ("conv_kernels", "gru_layers", "gru_width")
    ),
    "words": StreamSpec("howsaid.models.streams:RecurrentStream", ("gru_layers", "gru_width")),
    "encoded": StreamSpec("howsaid.models.streams:ProjectionStream"),
}

POOLINGS: dict[str, PoolingSpec] = {
    "acoustic": PoolingSpec(
        "Acoustic (voice alone)", "howsaid.models.pooling:MeanPooling", ("acoustic",)
    ),
    "lexical": PoolingSpec(
        "Lexical (words alone)", "howsaid.models.pooling:MeanPooling", ("lexical",)
    ),
    "concat": PoolingSpec("Concatenation", "howsaid.models.pooling:ConcatPooling"),
    "sum": PoolingSpec("Sum", "howsaid.models.pooling:SumPooling"),
    "product": PoolingSpec("Product", "howsaid.models.pooling:ProductPooling"),
    "outer": PoolingSpec("Outer product", "howsaid.models.pooling:OuterProductPooling"),
    "cbp": PoolingSpec(
        "Compact bilinear",
        "howsaid.models.pooling:CompactBilinearPooling",
        grid_keys=("cbp_width",),
    ),
    "attention": PoolingSpec("Attention", "howsaid.models.pooling:AttentionPooling"),
}


def create_fusion_component(
    pooling: str,
    streams: Mapping[str, StreamKind],
    stream_options: Mapping[str, Mapping[str, Any]] | None = None,
) -> ComponentSpec:
    """Return the component of the built-in network.

    Args:
        pooling: A key of POOLINGS.
        streams: A key of STREAMS for each modality of `pooling`.
        stream_options: Further keyword arguments of the streams' classes, by modality.
    """
    kinds = {modality: streams[modality] for modality in POOLINGS[pooling].modalities}
    options: dict[str, Any] = {"pooling": pooling, "streams": kinds}
    if stream_options:
        options["stream_options"] = stream_options
    return ComponentSpec(FUSION_REFERENCE, options)


def list_grid_keys(pooling: str, stream_kinds: Iterable[StreamKind]) -> list[str]:
    """List the hyperparameters of the network with `pooling` on streams of `stream_kinds`.

    >>> list_grid_keys("cbp", ["encoded", "words"])
    ['gru_layers', 'gru_width', 'dense_width', 'cbp_width']
    """
    keys = [key for kind in stream_kinds for key in STREAMS[kind].grid_keys]
    keys += ["gru_width", "dense_width", *POOLINGS[pooling].grid_keys]
    return [key for key in dict.fromkeys([*GRID_KEYS, *keys]) if key in keys]


def list_source_modules(component: ComponentSpec) -> list[str]:
    """List the modules that the built-in `component` loads by reference, for code digests."""
    references = [component.reference, *(part.reference for part in _list_parts(component))]
    return sorted({reference.partition(":")[0] for reference in references})


def get_stacking_key(spec: ModelSpec) -> str | None:
    """Return a key that is equal for specs with equal streams; None if `spec` cannot be stacked."""
    parts = _list_parts(spec.component)
    if not parts or not all(part.is_stackable for part in parts):
        return None
    options = {key: value for key, value in spec.component.options.items() if key != "pooling"}
    keys = [key for kind in options["streams"].values() for key in STREAMS[kind].grid_keys]
    trunk = [options, spec.input_sizes, {key: spec.hyperparameters[key] for key in keys}]
    return json.dumps([*trunk, spec.output_size], sort_keys=True, default=dict)


def _list_parts(component: ComponentSpec) -> list[PoolingSpec | StreamSpec]:
    if component.reference != FUSION_REFERENCE:
        return []
    streams = [STREAMS[kind] for kind in component.options["streams"].values()]
    return [POOLINGS[component.options["pooling"]], *streams]
