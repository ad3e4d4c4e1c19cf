"""Rendering a Jinja template, with every value escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mgc_jax._version import __version__
from mgc_jax.data.caveats import get_leakage_warning
from mgc_jax.reporting.axis import Axis
from mgc_jax.utils.text import escape_control_characters


def _escape_value(value: object) -> object:
    return value if isinstance(value, Markup) else escape_control_characters(str(value))


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_escape_value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(version=__version__, get_leakage_warning=get_leakage_warning, Axis=Axis)
_environment.filters["percent"] = lambda fraction: "-" if fraction is None else f"{fraction:.1%}"
_environment.filters["decimal"] = lambda number: "-" if number is None else f"{number:.3f}"


def render_page(template_name: str, **values: Any) -> str:
    return _environment.get_template(template_name).render(values)
