"""The `augmentation` and `robustness` keys of a fusion study."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from howsaid.config.base import DISTINCT, LISTED, Integer, Name, Number, Settings, UserPath

WHITE_NOISE = Path("white")


def _normalize_white_noise(value: Any) -> Any:
    return WHITE_NOISE if isinstance(value, str) and value.strip().lower() == "white" else value


def _expand_single_value(value: Any) -> Any:
    return {"min": value, "max": value} if isinstance(value, int | float) else value


Decibels = Annotated[Number, Field(ge=-60, le=100)]
NoisePath = Annotated[UserPath, BeforeValidator(_normalize_white_noise)]
SpeedFactors = Annotated[list[Annotated[Number, Field(ge=0.5, le=2)]], LISTED, DISTINCT]


class SnrRange(Settings):
    """The range from which each copy's signal-to-noise ratio is drawn, uniformly."""

    min: Decibels = 0
    """The lowest ratio, in dB."""
    max: Decibels = 20
    """The highest ratio, in dB."""

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min={self.min:g} is greater than max={self.max:g}")
        return self


class AugmentationNoise(Settings):
    """Noise that is mixed into each copy."""

    path: NoisePath
    """A noise recording, a directory of them, or `white`."""
    snr_db: Annotated[SnrRange, BeforeValidator(_expand_single_value)] = SnrRange()
    """The signal-to-noise ratio in dB: `{min: 0, max: 20}`, or one number."""


class AugmentationReverb(Settings):
    """Reverberation of each copy."""

    path: UserPath
    """A room impulse response, or a directory of them."""


class AugmentationSettings(Settings):
    """Transformed copies of the training recordings. Each copy gets every transform that is set."""

    copy_count: Annotated[Integer, Field(ge=1, le=20)] = 1
    """Copies of each training recording, in addition to the original."""
    noise: AugmentationNoise | None = None
    """Additive noise, applied last."""
    reverb: AugmentationReverb | None = None
    """Convolution with a room impulse response."""
    speed: SpeedFactors | None = None
    """Factors on tempo and pitch, such as `[0.9, 1.1]`. A recording's copies use them in turn."""

    @model_validator(mode="after")
    def _require_distinct_copies(self) -> Self:
        if self.noise or self.reverb:
            return self
        if not self.speed or self.speed == [1]:
            raise ValueError("the copies would equal the originals; set noise, reverb or speed")
        if self.copy_count > len(self.speed):
            raise ValueError(
                f"copy_count={self.copy_count} would repeat copies with speed={self.speed}; "
                "lower copy_count, add speed factors, or set noise or reverb"
            )
        return self


class RobustnessSettings(Settings):
    """Noise that is mixed into the test waveforms, before feature extraction."""

    sources: Annotated[dict[Name, NoisePath], Field(min_length=1)] = {"white": WHITE_NOISE}
    """By name: a noise recording, a directory of them, or `white`."""
    snr_db: Annotated[list[Decibels], LISTED, DISTINCT] = [0, 10, 20]
    """The signal-to-noise ratios to test each source at, in dB."""
