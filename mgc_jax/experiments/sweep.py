"""Expanding the configs of a comparison into all their variants."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from mgc_jax.config import ConfigLike, Overrides, diff_configs, get_config_name, serialize_config
from mgc_jax.errors import UserError, prefix_errors

_CONFIG_TYPES = str, os.PathLike, ConfigDict


class ConfigVariant(NamedTuple):
    label: str  # The config's name and its overrides, unique within the comparison.
    config_name: str
    config: ConfigDict


def expand_variants(
    configs: Iterable[ConfigLike | tuple[ConfigLike, Overrides]],
    common_overrides: Overrides,
    vary: Mapping[str, Sequence[Any]] | None,
    load: Callable[[ConfigLike, Overrides], ConfigDict],
) -> list[ConfigVariant]:
    """Return each of `configs` with each combination of the values in `vary`.

    A config's own overrides take precedence over `common_overrides`, and `vary` over both.
    """
    grid = {key: _list_values(key, values) for key, values in (vary or {}).items()}
    entries = [] if isinstance(configs, _CONFIG_TYPES) else list(map(_parse_entry, configs))
    if not entries:
        raise UserError(f"configs must be a list of the configs to compare, not {configs!r}.")
    variants, label_counts = [], Counter[str]()
    for (source, entry_overrides), values in product(entries, product(*grid.values())):
        name = get_config_name(source)
        overrides = {**entry_overrides, **dict(zip(grid, values, strict=True))}
        label = " ".join([name, *(f"{key}={value}" for key, value in overrides.items())])
        label_counts[label] += 1
        if label_counts[label] > 1:
            label += f" ({label_counts[label]})"
        with prefix_errors(label):
            config = load(source, {**(common_overrides or {}), **overrides})
        variants.append(ConfigVariant(label, name, config))
    _check_same_split(variants)
    return variants


def _parse_entry(entry: Any) -> tuple[ConfigLike, Mapping[str, Any]]:
    match entry:
        case _ if isinstance(entry, _CONFIG_TYPES):
            return entry, {}
        case [source, Mapping() | None as overrides] if isinstance(source, _CONFIG_TYPES):
            return source, overrides or {}
    raise UserError(
        f'To compare, give a config or a pair like ("cnn", {{"seed": 1}}), not {entry!r}.'
    )


def _list_values(key: str, values: Any) -> list[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str) and (listed := list(values)):
        return listed
    raise UserError(f"To vary {key}, give it a list of values, not {values!r}.")


def _check_same_split(variants: Sequence[ConfigVariant]) -> None:
    reference, *others = variants
    for variant in others:
        for key in diff_configs(
            serialize_config(reference.config), serialize_config(variant.config)
        ):
            if key.startswith(("split.", "corpus.")):
                raise UserError(
                    f"{variant.label} and {reference.label} differ in {key}, so they cannot share "
                    f"a split. Set it for all with --config.{key}=VALUE, one comparison at a time."
                )
