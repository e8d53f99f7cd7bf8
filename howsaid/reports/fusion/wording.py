"""Plain-text descriptions of settings, for the page and for methods.tex."""

from howsaid.config.augmentation import WHITE_NOISE, AugmentationSettings
from howsaid.config.fine_tuning import FineTuning
from howsaid.errors import format_count
from howsaid.reports.fusion.results import join_words


def describe_augmentation(settings: AugmentationSettings) -> str:
    """Return a noun phrase for the copies that `settings` defines.

    >>> describe_augmentation(AugmentationSettings(speed=[0.9, 1.1]))
    '1 copy of each training recording, with speed factors 0.9 and 1.1'
    """
    transforms = []
    if settings.speed:
        factors = join_words(f"{factor:g}" for factor in settings.speed)
        transforms.append(f"speed factor{'s' * (len(settings.speed) > 1)} {factors}")
    if settings.reverb:
        transforms.append("reverberation from room impulse responses")
    if noise := settings.noise:
        ratios = " to ".join(dict.fromkeys(f"{v:g}" for v in (noise.snr_db.min, noise.snr_db.max)))
        kind = "white" if noise.path == WHITE_NOISE else "recorded"
        transforms.append(f"{kind} noise at {ratios} dB SNR")
    copies = "1 copy" if settings.copy_count == 1 else f"{settings.copy_count} copies"
    return f"{copies} of each training recording, with {join_words(transforms)}"


def describe_fine_tuning(settings: FineTuning) -> str:
    """Return a noun phrase for the weights that `settings` trains.

    >>> describe_fine_tuning(FineTuning(lora_rank=8))
    "LoRA adapters of rank 8 on the encoder's top 2 layers"
    """
    if settings.layer_count == "all":
        layers = "all of the encoder's transformer layers"
    else:
        layers = f"the encoder's top {format_count(settings.layer_count, 'layer')}"
    return f"LoRA adapters of rank {settings.lora_rank} on " * bool(settings.lora_rank) + layers
