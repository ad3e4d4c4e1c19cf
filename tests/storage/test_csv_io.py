import pytest

from mgc_jax.storage.csv_io import unescape_formula, write_csv
from tests.support.files import read_csv


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@name", "\t=1"])
def test_write_csv_escapes_formula_reversibly(tmp_path, text):
    write_csv(tmp_path / "a.csv", ["cell"], [{"cell": text}])
    [row] = read_csv(tmp_path / "a.csv")
    assert row["cell"] == f"'{text}"
    assert unescape_formula(row["cell"]) == text


def test_write_csv_handles_numbers_missing_keys_and_surrogates(tmp_path):
    write_csv(tmp_path / "a.csv", ["number", "missing", "name"], [{"number": -1, "name": "\udce9"}])
    assert read_csv(tmp_path / "a.csv") == [{"number": "-1", "missing": "", "name": r"\udce9"}]
