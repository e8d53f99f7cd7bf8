"""The adapter that runs a user's FeatureExtractor and validates its output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any

import torch

from howsaid.audio.clip import Clip
from howsaid.errors import UserError, format_count, format_list
from howsaid.features.base import Arrays
from howsaid.features.spec import ExtractorSpec
from howsaid.features.validation import convert_to_steps
from howsaid.registry import load_component, report_component_errors

_END = object()


class CustomExtractor:
    """Yields `values`, the user's array for each item as float32 (steps, features)."""

    def __init__(self, spec: ExtractorSpec) -> None:
        self.input_type = spec.input_type
        self.reference = spec.name
        # An extractor with random weights must be the same in every job and in `predict`.
        with report_component_errors(self.reference), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.extractor = load_component(self.reference)()
        if not hasattr(self.extractor, "extract_features"):
            raise UserError(f"'{self.reference}' has no method extract_features(items, device).")
        declared_type = getattr(self.extractor, "input_type", self.input_type)
        if declared_type != self.input_type:
            raise UserError(
                f"'{self.reference}' has input_type = {declared_type!r}, but this setting needs "
                f"{self.input_type!r}."
            )

    def extract_features(self, items: Sequence[Any], device: str) -> Iterator[Arrays]:
        """Yield the validated output of the user's class for each of `items`, run on `device`."""
        with report_component_errors(self.reference), torch.no_grad():
            results = self.extractor.extract_features(list(items), device)
        if isinstance(results, Mapping) or not isinstance(results, Iterable):
            raise UserError(
                f"'{self.reference}': extract_features returned {type(results).__name__}; "
                "expected it to yield one array per item."
            )
        iterator = iter(results)
        for number, item in enumerate(items, start=1):
            result = self._read_result(iterator)
            # Checked before the last yield, as a caller need not exhaust this generator.
            has_surplus = number == len(items) and self._read_result(iterator) is not _END
            if result is _END or has_surplus:
                count = f"more than {number}" if has_surplus else str(number - 1)
                raise UserError(
                    f"'{self.reference}' yielded {count} results for "
                    f"{format_count(len(items), 'item')}; expected one per item."
                )
            description = f"the output of '{self.reference}' for {_describe_item(item)}"
            yield {"values": convert_to_steps(_unwrap_array(result, description), description)}

    def _read_result(self, iterator: Iterator[Any]) -> Any:
        with report_component_errors(self.reference), torch.no_grad():
            result = next(iterator, _END)
        # Copied, as the user's generator may reuse its buffer.
        return _copy_result(result)


def _copy_result(result: Any) -> Any:
    if isinstance(result, Mapping):
        return {name: _copy_result(value) for name, value in result.items()}
    if isinstance(result, torch.Tensor):
        result = (result if result.is_complex() else result.float()).numpy(force=True)
    return result.copy() if hasattr(result, "copy") else result


def _unwrap_array(result: Any, description: str) -> Any:
    if not isinstance(result, Mapping):
        return result
    if len(result) != 1:
        raise UserError(
            f"{description} has {len(result)} arrays ({format_list(result)}); expected one."
        )
    return next(iter(result.values()))


def _describe_item(item: Clip | str) -> str:
    if isinstance(item, str):
        return repr(shorten(item, 60))
    return f"{item.path} from {item.start} s" if item.start else str(item.path)
