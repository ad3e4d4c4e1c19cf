"""Hashes of a model's source code, which detect that it has been edited.

Comments and formatting do not count. Nor does `get_config`, whose result is stored anyway.
"""

import ast
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from mgc_jax.features.frontend import get_frontend, get_frontend_name
from mgc_jax.utils.hashing import hash_json

_LIBRARY_PREFIXES = "mgc_jax.", "flax."
_BUILTIN_MODEL_PREFIXES = "mgc_jax.models.", "mgc_jax.kernels"


def hash_custom_code(architecture: type) -> str | None:
    """Return a hash of the user's files that define a class and its bases; `None` if built in."""
    classes = [
        base
        for base in architecture.__mro__[:-1]
        if not base.__module__.startswith(_LIBRARY_PREFIXES)
    ]
    if architecture not in classes:
        return None
    statements: set[str] = set()
    for method in _list_methods(classes):
        with suppress(OSError, SyntaxError):  # Code typed at a prompt has no source.
            statements |= _parse_statements("".join(inspect.findsource(method)[0]))
    return hash_json(sorted(statements))


def hash_model_source(architecture: type) -> str:
    """Return a hash of a class's code and all that it imports, except third-party libraries."""
    sources = [sorted(_parse_statements(path.read_bytes())) for path in _find_sources(architecture)]
    frontend = get_frontend(get_frontend_name(architecture))
    return hash_json([hash_custom_code(architecture), sorted(sources), frontend.version])


def imports_user_modules(architecture: type) -> bool:
    """Return whether a class depends on user files that `hash_custom_code` does not cover."""
    defining_files = {
        _get_file(method.__globals__) for method in _list_methods(architecture.__mro__)
    }
    return any(
        path not in defining_files and not module.startswith(_BUILTIN_MODEL_PREFIXES)
        for path, module in _find_sources(architecture).items()
    )


def _find_sources(architecture: type) -> dict[Path, str]:
    """Return the module name of each file of model code that `architecture` reaches."""
    sources: dict[Path, str] = {}
    pending = [method.__globals__ for method in _list_methods(architecture.__mro__)]
    while pending:
        namespace = pending.pop()
        path, module = _get_file(namespace), namespace.get("__name__", "")
        if path not in sources and _is_model_code(module, path):
            sources[path] = module
            imports = _iter_imports(path.read_bytes(), namespace.get("__package__"))
            pending += [vars(sys.modules[name]) for name in imports if sys.modules.get(name)]
    return sources


def _get_file(namespace: dict[str, Any]) -> Path:
    return Path(namespace.get("__file__") or "")


def _iter_imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yield the qualified name of everything that `source` imports. Only some are modules."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _is_model_code(module: str, path: Path) -> bool:
    if module.partition(".")[0] == "mgc_jax":
        return module.startswith(_BUILTIN_MODEL_PREFIXES)
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return path.suffix == ".py" and path.is_file() and not any(map(path.is_relative_to, libraries))


def _list_methods(classes: Iterable[type]) -> list[Any]:
    """`inspect` cannot find the file of a class in a config, but can find that of its methods."""
    members = (member for cls in classes for member in vars(cls).values())
    return [inspect.unwrap(member) for member in members if inspect.isfunction(member)]


def _parse_statements(source: str | bytes) -> set[str]:
    nodes = ast.parse(source).body
    return {ast.unparse(node) for node in nodes if getattr(node, "name", "") != "get_config"}
