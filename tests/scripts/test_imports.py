import importlib
import re

import pytest

from tests.support.files import REPOSITORY_ROOT

MODULE_NAMES = [
    ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts)
    for path in sorted((REPOSITORY_ROOT / "scripts").rglob("*.py"))
    if not re.search(r"^import torch$", path.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_script_imports_without_pytorch(module_name):
    importlib.import_module(module_name)
