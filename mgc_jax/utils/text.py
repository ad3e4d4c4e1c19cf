"""Formatting, escaping and normalizing text."""

import re
import unicodedata
from collections.abc import Sequence

# Control and bidirectional characters can manipulate a terminal. Surrogates, which come from
# undecodable file names, cannot be encoded.
_UNPRINTABLE_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Replace each unprintable character of `text` with its Python escape sequence."""
    return _UNPRINTABLE_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def format_duration(seconds: float) -> str:
    """Return `M:SS` or `H:MM:SS`, such as `3:07` or `1:02:07`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def format_list(names: Sequence[str], max_count: int = 20) -> str:
    """Join the first `max_count` of `names` with commas, and count the rest."""
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def normalize_genre(genre: str) -> str:
    """Return a comparison key for `genre` that ignores case, spacing and Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", genre).casefold().split())
