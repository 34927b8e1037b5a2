import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile
from hypothesis import given, strategies as st

from cabinbench import InputError
from cabinbench_datasets.own.files import Files
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.own.table import TableDataset
from cabinbench_datasets.own.times import seconds

CLEAN = """driver,state,speed,gaze x
007,alert,12.5,-0.25
007,drowsy,1234.75,
王伟,alert,80.125,0.5
王伟,drowsy,7,1.5
王伟,alert,9,2
"""
VALUES = [[12.5, -0.25], [1234.75, np.nan], [80.125, 0.5], [7, 1.5], [9, 2]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(content, name="t.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        dataset = TableDataset(path=path, **{"label": "state", "subject": "driver"} | options)
        return dataset, dataset.load()

    return load


def assert_clean(samples):
    assert samples.index["subject"].tolist() == ["007"] * 2 + ["王伟"] * 3
    assert samples.index["label"].tolist() == ["alert", "drowsy", "alert", "drowsy", "alert"]
    np.testing.assert_array_equal(samples.modalities["features"].values, VALUES)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.75", '"1,234.75"'),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title rows": "Study 2, wave 1, by state, in km/h, raw\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n王", "\n\n,,,\n王"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "short row": CLEAN.replace("1234.75,", "1234.75"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace(",alert", ', "alert"'),
    "case": CLEAN.replace("driver,state", "Driver,STATE").replace("alert,9", "Alert,9"),
    "spelt missing": CLEAN.replace("1234.75,", "1234.75,#N/A"),
    "typeset minus": CLEAN.replace("-", "−"),
    "spaces as separators": CLEAN.replace("1234.75,", "1234.75,NA")
    .replace("gaze x", '"gaze\nx"')
    .replace(",", " \t  "),
    "comments on top": '# by driver, state, speed, gaze, day, "car\n%\n// two\n' + CLEAN,
    "a long preamble": "# setting = 1, 2, 3, 4\n" * 300 + CLEAN,
    "full stop after a label": CLEAN.replace("alert,9", "alert.,9"),
    "row of units": CLEAN.replace("gaze x\n", "gaze x\n,,km/h,deg\n"),
    "header on two lines": CLEAN.replace("gaze x", '"gaze\nx"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(load, form):
    dataset, samples = load(SAVED[form])
    assert_clean(samples)
    assert samples.modalities["features"].columns == ["speed", "gaze x"]
    assert not dataset.dropped


def test_encoding_is_named_not_guessed(load):
    with pytest.raises(InputError, match=r"t\.csv, row 4: .*set 'encoding'"):
        load(CLEAN.encode("gb18030"))
    assert_clean(load(None, encoding="gb18030")[1])
    assert_clean(load(CLEAN.encode("utf-16"), encoding="utf-16")[1])


def test_what_comes_after_the_first_rows_is_judged_too(load):
    top = "driver,state,x\n" + "a,b,1.5\n" * 140_000
    with pytest.raises(InputError, match=r"row 140002: .*set 'encoding'"):
        load((top + "é,b,1\n").encode("cp1252"))
    with pytest.raises(InputError, match="row 140002, column 'x': '1,5'"):
        load(top + 'a,b,"1,5"\n')
    assert load(top + 'a,b,"1,500"\n')[1].modalities["features"].values[-1] == 1500


def test_parquet_and_workbook(load, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    frame = pd.read_csv(tmp_path / "t.csv", dtype={"driver": str})
    frame.astype({"state": "category"}).to_parquet(tmp_path / "t.parquet")
    assert_clean(load(None, "t.parquet")[1])
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["pilot"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert_clean(load(None, "t.xlsx")[1])
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        frame[:2].to_excel(book, sheet_name="pilot", index=False)
    with pytest.raises(InputError, match="set 'sheet'"):
        load(None, "t.xlsx")
    assert_clean(load(None, "t.xlsx", sheet="data")[1])


def test_a_true_number_among_typed_ones_is_not_read_as_thousands(load, tmp_path):
    book = openpyxl.Workbook()
    for row in (["driver", "state", "x"], [1, 0, 1.234], [2, 1, "2,5"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"row 3.*'decimal'"):
        load(None, "t.xlsx")
    _, samples = load(None, "t.xlsx", decimal=",")
    assert samples.modalities["features"].values.ravel().tolist() == [1.234, 2.5]
    assert samples.index["label"].tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("driver;state;x\na;b;1.234\n", r"row 2, column 'x': '1\.234'.*set 'decimal'"),
        ('driver,state,x\na,b,"1,234"\n', "set 'decimal'"),
        (GERMAN.replace("1,5", "1.5"), r"row 5, column 'gaze x'.*decimal mark"),
        ("\n" + CLEAN.replace("80.125", "fast"), r"row 5, column 'speed': 'fast'.*'drop'"),
        (CLEAN.replace("007,drowsy", "7,drowsy"), "row 3, column 'driver'.*'007' in row 2.*zeros"),
        (CLEAN.replace(",", " ").replace("gaze x", "x"), "row 3: 3 cells under 4.*every column"),
        ("1e-3,NaN,2\n2,NaN,3\n", "no row of column names.*'names'"),
        (CLEAN.replace("80.125", "80,125"), "row 4: 5 cells under 4"),
        (CLEAN.replace("alert,80", '"alert,80'), "row 4: a quote"),
        (CLEAN.replace(",0.5", ',"0.5'), "row 4: a quote"),
        (CLEAN.replace("007,drowsy", ",drowsy"), "row 3, column 'driver'.*subject unknown"),
        (CLEAN.replace("state", "states"), "did you mean 'states'"),
        (CLEAN.replace("gaze x", "speed"), "several columns are named 'speed'"),
        ("driver,state,x\n", "no rows"),
        ("", "no row of column names"),
    ],
)
def test_refusals_name_place_and_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_what_is_left_out_is_counted(load):
    header, *rows = CLEAN.splitlines()
    rows = [f"{number},{row}" for number, row in enumerate(rows)]
    lines = [
        f",{header}",
        ",,,km/h,px",
        *rows[:2],
        f",{header}",
        *rows[2:],
        ",,,3,",
        ",Sum,all,9,9",
    ]
    dataset, samples = load("\n".join(lines), skip_rows=[2, -1])
    assert_clean(samples)
    assert dataset.dropped == {
        "rows in skip_rows": 2,
        "repeated header rows": 1,
        "columns without a name": 1,
        "rows without a label and an id": 1,
    }


def test_roles_modalities_and_metadata(load):
    content = "id,y,part,fold,v [m/s],gaze_x,gaze_y\n1,0,Train,a,-1,2,3\n2,,TEST,b,4,5,-1\n"
    roles = {"label": "y", "subject": "id", "fold": "part", "missing": [-1]}
    modalities = {"car": ["V [m/s]"], "eye": ["gaze_*", "?"]}
    _, samples = load(content, modalities=modalities, **roles)
    assert samples.modalities["eye"].columns == ["gaze_x", "gaze_y"]
    np.testing.assert_array_equal(samples.modalities["car"].values, [[np.nan], [4]])
    assert samples.index["label"].isna().tolist() == [False, True]
    assert samples.index["fold"].tolist() == ["train", "test"]
    assert samples.index["fold_column"].tolist() == ["a", "b"]
    with pytest.raises(InputError, match="never features"):
        load(content, modalities={"leak": ["y"]}, **roles)


def test_bins_and_levels_order_the_classes(load):
    content = "driver,state,x\n" + "".join(f"a,{rating},0\n" for rating in (1, 3, 5, 6, 9))
    dataset, samples = load(content, bins={"high": [7, 9], "mid": [3, 5], "low": [1, 3]})
    assert samples.index["label"].fillna("").tolist() == ["low", "mid", "mid", "", "high"]
    assert (dataset.classes, dataset.ordered) == (["low", "mid", "high"], True)
    assert dataset.dropped == {"ratings outside every bin": 1}
    with pytest.raises(InputError, match="overlap"):
        load(content, bins={"low": [1, 5], "high": [4, 9]})
    assert load(CLEAN, levels=["Drowsy", "Alert"])[1].index["label"][0] == "Alert"
    with pytest.raises(InputError, match=r"row 3.*none of the 'levels'"):
        load(CLEAN, levels=["alert", "asleep"])


MARCH = datetime.datetime(2024, 3, 1, 13, tzinfo=datetime.UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["0", "1500"], {"time_unit": "ms", "missing": (0,)}, [0, 1.5]),
        (["0,5", "1"], {}, [0.5, 1]),
        (["0:00:01,5", "25:00:00"], {}, [1.5, 90000]),
        (["12:00:01 AM", "1:00:00 PM"], {}, [1, 46800]),
        (["01:30.5", "02:00"], {}, [90.5, 120]),
        (["01:30", "02:00"], {"date_format": "%M:%S"}, [90, 120]),
        (["2024-03-01 13:00:00", "2024-03-01T14:00:00.25+01:00"], {}, [MARCH, MARCH + 0.25]),
        (["01.03.2024 13:00:00", "01.03.2024 13:00:00,5"], {}, [MARCH, MARCH + 0.5]),
        (["3/1/2024 13:00", "3/14/2024 13:00"], {}, [MARCH, MARCH + 13 * 86400]),
        (["2024/3/1 13:00:00", ""], {}, [MARCH, np.nan]),
        (["01/03/2024 13:00"], {"date_format": "%d/%m/%Y %H:%M"}, [MARCH]),
        (["01/03/2024 13:00"], {}, "day or the month first; set 'date_format'"),
        (["01:30", "02:00"], {}, "minutes or hours"),
        (["2024-03-01", "soon"], {}, "row 3.*'soon' cannot be read as a date"),
    ],
)
def test_times(tmp_path, cells, options, expected):
    (tmp_path / "t.csv").write_text("t;x\n" + "".join(f"{cell};1\n" for cell in cells))
    sheet = read_sheet(tmp_path / "t.csv", Format(**options))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            seconds(sheet, "t")
    else:
        np.testing.assert_allclose(seconds(sheet, "t"), expected, rtol=0, atol=1e-6)


@given(
    st.lists(st.floats(allow_infinity=False), min_size=1, max_size=6),
    st.sampled_from([",.", ";,", "\t,", ";.", "\t.", ",,"]),
)
def test_any_numbers_survive_any_dialect(tmp_path_factory, values, dialect):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame({"y": "a", "x": values, "clear": 0.5})
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    samples = TableDataset(path=path, label="y").load()
    np.testing.assert_array_equal(samples.modalities["features"].values[:, 0], values)


def test_files(tmp_path):
    import cv2

    (tmp_path / "media").mkdir()
    soundfile.write(tmp_path / "media/a.wav", np.full(80, 0.5), 8000)
    cv2.imwrite(str(tmp_path / "media/a.png"), np.full((4, 4), 9, np.uint8))
    path = tmp_path / "clips.csv"
    path.write_text("y,clip,face,age\nup,media\\a.wav,,30\ndown,,media/a.png,40\n")
    dataset = Files(path=path, label="y", audio={"speech": "clip"}, image="face")
    samples = dataset.load()
    assert [file.name for file in dataset.files()] == ["clips.csv", "a.png", "a.wav"]
    assert list(samples.modalities) == ["speech", "image"]
    speech, image = samples.modalities.values()
    assert (speech[0][0] == 0.5).all() and speech[1] is None
    assert (image[1] == 9).all() and image[0] is None
    mixed = Files(path=path, label="y", audio="clip", modalities={"person": ["age"]}).load()
    assert mixed.modalities["person"].values.tolist() == [[30], [40]]
    (tmp_path / "media/a.png").unlink()
    with pytest.raises(InputError, match=r"row 3, column 'face': 'media/a\.png' is not a file"):
        dataset.files()


def test_a_spreadsheets_serial_dates_are_not_taken_for_seconds(tmp_path):
    rows = "".join(f"{45000 + second / 86400:.9f},1,a\n" for second in range(3))
    (tmp_path / "t.csv").write_text("at,x,state\n" + rows)
    options = {"path": tmp_path / "t.csv", "label": "state", "start": "at", "end": "at"}
    with pytest.raises(InputError, match=r"row 2, column 'at'.*set 'time_unit'"):
        TableDataset(**options).load()
    starts = TableDataset(**options, time_unit="day").load().index["start"]
    np.testing.assert_allclose(np.diff(starts), 1, atol=1e-3)


def labelled(*labels):
    return "driver,state,x\n" + "".join(f"a,{label},0\n" for label in labels)


def test_a_word_for_missing_that_may_be_a_class_is_never_dropped_silently(load):
    assert set(load(labelled(*["Null", "None", "phone"] * 3))[1].index["label"]) == {
        "Null",
        "None",
        "phone",
    }
    third = labelled(*["phone", "NA", "drink"] * 3)
    with pytest.raises(InputError, match=r"row 3.*'NA' fills 3 of 9 rows.*'not_missing'"):
        load(third)
    for options in ({"not_missing": ["NA"]}, {"levels": ["NA", "phone", "drink"]}):
        assert (load(third, **options)[1].index["label"] == "NA").sum() == 3
    dataset, samples = load(third, missing=["NA"])
    assert samples.index["label"].isna().sum() == 3
    assert dataset.dropped == {"rows whose label is 'NA', which means no value": 3}


def test_rows_without_a_label_are_counted_by_cause(load):
    dataset, _ = load(labelled(*"abab", "", "", "NA", "-9"), missing=[-9])
    assert dataset.dropped == {
        "rows whose label is empty": 2,
        "rows whose label is 'NA', which means no value": 1,
        "rows whose label is '-9', which means no value": 1,
    }


@pytest.mark.parametrize("ratings", [range(0, 100, 3), np.linspace(-1, 1, 12).round(2)])
def test_continuous_ratings_need_bins(load, ratings):
    with pytest.raises(InputError, match=r"column 'state' has \d+ different numbers.*bins = "):
        load(labelled(*ratings))
    assert load(None, bins={"low": [-1, 0], "high": [0, 99]})[1].index["label"].nunique() <= 2
    assert load(None, levels=list(ratings))[1].index["label"].nunique() == len(ratings)


def test_a_scale_of_few_levels_is_classes(load):
    assert load(labelled(*range(1, 11)))[1].index["label"].nunique() == 10


@pytest.mark.parametrize("cells", [("inf", "-Inf"), ("Infinity", "−∞")])
def test_infinite_features_are_missing_and_counted(load, cells):
    dataset, samples = load("driver,state,x\na,b,{}\na,b,1.5\na,b,{}\n".format(*cells))
    np.testing.assert_array_equal(samples.modalities["features"].values.T, [[np.nan, 1.5, np.nan]])
    assert dataset.dropped == {"infinite values, read as missing": 2}


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_names_stand_in_for_a_header(load, separator):
    rows = "# a note\n\n" + CLEAN.replace("1234.75,", "1234.75,NA").split("\n", 1)[1]
    names = ["driver", "state", "speed", "gaze x"]
    samples = load(rows.replace(",", separator), names=names)[1]
    assert_clean(samples)
    assert samples.index["_row"].tolist() == [3, 4, 5, 6, 7]
    with pytest.raises(InputError, match="'names' lists 5 columns, but the rows have 4"):
        load(None, names=[*names, "age"])
    with pytest.raises(InputError, match="row 3: 4 cells under 3"):
        load(None, names=names[:3])
    assert_clean(load(CLEAN.replace("driver", "who"), names=names, header=1)[1])


def test_comments_between_rows_are_counted_and_an_id_is_no_comment(load):
    noted = CLEAN.replace("\n王伟,d", '\n#paused, "for now\n# a,b,c,d\n王伟,d') + "% end\n"
    dataset, samples = load(noted)
    assert_clean(samples)
    assert dataset.dropped == {"comment lines": 3}
    assert samples.index["_row"].tolist() == [2, 3, 4, 7, 8]
    numbered = load("# of blinks,driver,state\n#N/A,a,b\n3,a,b\n")[1]
    assert numbered.modalities["features"].columns == ["# of blinks"]
    assert len(numbered.index) == 2
    assert load("driver,state,x\n#1,b,1\n#A,b,2\n")[1].index["subject"].tolist() == ["#1", "#A"]


@pytest.mark.parametrize("separator", [",", " "])
def test_a_header_that_numpy_wrote_as_a_comment(load, tmp_path, separator):
    header = separator.join(["driver", "state", "x"])
    np.savetxt(tmp_path / "t.csv", [[1, 0, 0.5], [2, 1, 1.5]], "%g", separator, header=header)
    samples = load(None)[1]
    assert samples.index["subject"].tolist() == ["1", "2"]
    assert samples.modalities["features"].values.tolist() == [[0.5], [1.5]]


def test_a_repeated_name_matters_only_if_it_is_read(load):
    content = "driver,state,spare,x,spare\na,b,0,1,0\n"
    for options in ({"drop": ["spare"]}, {"modalities": {"features": ["x"]}}):
        assert load(content, **options)[1].modalities["features"].columns == ["x"]


def test_case_tells_twin_columns_apart_and_no_others(load):
    content = "driver,state,x_0,X_0,x_1,y\na,b,1,2,3,4\n"
    assert load(content, drop=["X_*"])[1].modalities["features"].columns == ["x_0", "y"]
    assert load(content, drop=["*_0"])[1].modalities["features"].columns == ["x_1", "y"]


def test_a_dataframe_is_checked_like_a_file(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    frame = pd.read_csv(tmp_path / "t.csv", dtype={"driver": str, "state": "category"})

    def load(data):
        return TableDataset(data=data, label="state", subject="driver").load()

    assert_clean(load(frame))
    assert_clean(load(frame.set_index("driver")))
    assert_clean(load(frame.assign(speed=[12.5, "1234.75", 80.125, 7, 9])))
    with pytest.raises(InputError, match="data, row 2, column 'speed': 'fast'"):
        load(frame.assign(speed=[1, "fast", 2, 3, 4]))
    with pytest.raises(InputError, match="leading zeros"):
        load(frame.assign(driver=["07", 7, 8, 8, 8]))
    with pytest.raises(InputError, match="set 'path'"):
        load(None)


def test_a_last_row_of_totals_is_no_driver(load):
    dataset, samples = load(CLEAN + "Total,,1343.375,3.75\n")
    assert_clean(samples)
    assert dataset.dropped == {"rows of totals": 1}


def test_a_unit_in_brackets_stays_with_its_name_among_spaces(load):
    dataset, _ = load("driver  state  speed [km/h]  pupil (left)\n  a  b  80  3.5\n")
    assert dataset.units == {"features": {"speed [km/h]": "km/h"}}


@given(
    st.sampled_from(",;\t "),
    st.lists(st.tuples(st.integers(0, 6), st.sampled_from(["", "#", "# a, b", '% "', "//x;y"]))),
)
def test_comments_and_empty_lines_anywhere_change_nothing(tmp_path_factory, separator, notes):
    lines = CLEAN.replace("gaze x", "x").replace("75,", "75,NA").replace(",", separator).split("\n")
    for place, note in sorted(notes, reverse=True):
        lines.insert(place, note)
    path = tmp_path_factory.getbasetemp() / "noted.txt"
    path.write_text("\n".join(lines), encoding="utf-8")
    samples = TableDataset(path=path, label="state", subject="driver").load()
    assert_clean(samples)
    assert all(lines[row - 1].startswith(("007", "王")) for row in samples.index["_row"])
