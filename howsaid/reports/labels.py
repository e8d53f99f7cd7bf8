"""Formatting users' labels for English text and figures."""

import unicodedata


def isolate_label(label: str) -> str:
    """Wrap a right-to-left `label` in Unicode isolates, so that it cannot reorder adjacent text.

    >>> isolate_label("calm"), isolate_label("שאלה") == "\\u2068שאלה\\u2069"
    ('calm', True)
    """
    is_right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in label)
    return f"\u2068{label}\u2069" if is_right_to_left else label


def truncate_label(label: str, max_length: int = 32) -> str:
    """Isolate `label`, and cut it with an ellipsis if it has more than `max_length` characters.

    >>> truncate_label("Kids are talking by the door", 9)
    'Kids are…'
    """
    return isolate_label(label if len(label) <= max_length else label[: max_length - 1] + "…")
