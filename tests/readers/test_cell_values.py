import pytest
from hypothesis import given
from hypothesis import strategies as st

from featurestore.errors import FeaturestoreError
from featurestore.readers.tables import parse_table
from featurestore.readers.values import booleans, integers, numbers, numbers_or_none


def column(*cells, delimiter="\t", other="1", **options):
    rows = [f"{other}{delimiter}{cell}" for cell in cells]
    return parse_table("\n".join([f"n{delimiter}rt", *rows]).encode(), "a.csv", **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["301,5", "388"], [301.5, 388]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1\xa0234,5", "1'234"], [1234.5, 1234]),
        (["0,125", "1,5E3"], [0.125, 1500]),
        (["−3", "３０１", "+2", ".5"], [-3, 301, 2, 0.5]),
        (["1.234"], [1.234]),
        ([".", "NA", "n/a", "NaN", "", "0"], [None] * 5 + [0]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, expected):
    assert numbers(column(*cells), "rt").to_pylist() == expected


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", "\t"), ("1.234", ";")])
def test_thousands_or_decimals_is_not_guessed(cell, delimiter):
    with pytest.raises(FeaturestoreError, match=r"line 3.*--decimal"):
        numbers(column("388", cell, delimiter=delimiter), "rt")


def test_the_option_or_another_column_settles_the_decimal_mark():
    assert numbers(column("1,234", decimal="point"), "rt").to_pylist() == [1234]
    assert numbers(column("1,234", other="2,5"), "rt").to_pylist() == [1.234]
    assert numbers(column("1.234", other="2,5", delimiter=";"), "rt").to_pylist() == [1234]


@pytest.mark.parametrize("cell", ["about 300", "300ms", "2,5", "1_000", "10²", "0x1F", "1.2.3"])
def test_a_bad_number_names_its_line(cell):
    with pytest.raises(FeaturestoreError, match=r'a\.csv, line 3: ".*" in column "rt"'):
        numbers(column("1.5", cell), "rt")


@pytest.mark.parametrize("cell", ["inf", "#DIV/0!", "1e999"])
def test_what_has_no_finite_value_is_missing_with_a_warning(cell, capsys):
    assert numbers(column("1", cell), "rt").to_pylist() == [1, None]
    assert "line 3" in capsys.readouterr().err


def test_a_users_own_missing_mark():
    assert numbers(column("-99", "2"), "rt", missing=["-99"]).to_pylist() == [None, 2]


def test_a_column_of_words_is_not_numbers():
    assert numbers_or_none(column("1", "the"), "rt") is None


def test_whole_numbers_may_have_a_point_but_no_fraction():
    assert integers(column("0.0", "12"), "rt").to_pylist() == [0, 12]
    for cell in ("1.5", "9" * 30):
        with pytest.raises(FeaturestoreError, match="line 2"):
            integers(column(cell), "rt")


def test_truth_values_in_their_usual_spellings():
    table = column("TRUE", "0", "1.0", "no", ".")
    assert booleans(table, "rt").to_pylist() == [True, False, True, False, None]
    with pytest.raises(FeaturestoreError, match="line 3"):
        booleans(column("1", "2"), "rt")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_doubles_round_trip_with_either_decimal_mark(values):
    with_commas = column(*(repr(value).replace(".", ",") for value in values), decimal="comma")
    assert numbers(with_commas, "rt").to_pylist() == values
    assert numbers(column(*map(repr, values)), "rt").to_pylist() == values
