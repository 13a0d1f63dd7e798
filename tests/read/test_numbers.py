import pytest

from rootzone.errors import RootzoneError
from rootzone.read import Reading, read_log


@pytest.fixture
def read(write):
    def numbers(cells, separator=";", beside="7", **settings):
        rows = [separator.join(["2025-03-01", f'"{cell}"' if separator in cell else cell, beside]) for cell in cells]
        path = write("\n".join([separator.join(["time", "x", "y"]), *rows]))
        return read_log(path, Reading(**settings), ["x"]).values["x"].to_list()

    return numbers


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,200"], [1234.5, 1200]),
        (["1.234,5", "1.200"], [1234.5, 1200]),
        (["1\u00a0234,5", "1 200"], [1234.5, 1200]),
        (["1'234.5", "12"], [1234.5, 12]),
        (["1.234.567", "1.200"], [1234567, 1200]),
        (["0,156", "1,234"], [0.156, 1.234]),
        (["0.156", "1.234"], [0.156, 1.234]),
        (["−3.5", "+2", "１２", ".5", "1.5E-3"], [-3.5, 2, 12, 0.5, 0.0015]),
        (["1,5e3", "2"], [1500, 2]),
        (["TRUE", "false"], [1, 0]),
        (["1", "NAN", "  NaN", "NA", "---", "#N/A", "", "n/a", "#DIV/0!", "inf"], [1] + [None] * 9),
        (["-9999", "65534"], [-9999, 65534]),
    ],
)
def test_spellings(read, separator, cells, expected):
    assert read(cells, separator) == expected


def test_thousands_or_fraction_is_never_guessed(read):
    for cells, separator in [(["1.234", "2"], ";"), (["1,234", "2"], ";"), (["1,234", "2"], ",")]:
        with pytest.raises(RootzoneError, match=r"row 2, column 'x': '1.234' could be .* decimal = "):
            read(cells, separator)
    assert read(["1.234"], decimal=".") == [1.234]
    assert read(["1.234"], decimal=",") == [1234]
    assert read(["1.234"], beside="0,5") == [1234]
    assert read(["1.234"], beside="0.5") == [1.234]
    assert read(["1.234"], ",") == [1.234]


@pytest.mark.parametrize("cell", ["<0.1", "about 5", "5 mm", "5%", "1.2.3", "12,34.5", "10²", "3-", "1 2", "0x10"])
def test_other_text_is_refused(read, cell):
    with pytest.raises(RootzoneError, match=r"row 3, column 'x': .* is not a number"):
        read(["1.5", cell, "2.5"])


def test_two_decimal_marks_in_a_column_are_refused(read):
    with pytest.raises(RootzoneError, match="row 4, column 'x': '3,5' is not a number with the decimal mark"):
        read(["1.5", "2.5", "3,5"])


def test_what_the_first_rows_do_not_show(read):
    assert read(["1"] * 1000 + ["---", "2,5"])[-3:] == [1, None, 2.5]
    assert read(["1.5"] * 1000 + ["NA", "2"], ",")[-2:] == [None, 2]
    with pytest.raises(RootzoneError, match="row 1002, column 'x': 'ERR'"):
        read(["1.5"] * 1000 + ["ERR"], ",")


def test_one_stray_comma_does_not_turn_fractions_into_thousands(read):
    with pytest.raises(RootzoneError, match=r"'3\.125' could be"):
        read(["3.125", "2,5"], beside="0.5")
