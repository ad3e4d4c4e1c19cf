"""Creating and reading the files of a test."""

import csv
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_all_files(directory):
    """Return the content of every file by path, to check later that none has changed."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def create_empty_files(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root
