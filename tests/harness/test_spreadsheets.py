import pandas as pd

from cabinbench.spreadsheets import write_table


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    numbers, formulas = ["-1", "+2", "-0.5", "-.5", "-1e-3"], ["-1+1", "=1", "-", "@a", "-inf"]
    write_table(pd.DataFrame({"-1": numbers, "=a": formulas}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv", dtype=str).to_dict("list") == {
        "-1": numbers,
        "'=a": [f"'{formula}" for formula in formulas],
    }
