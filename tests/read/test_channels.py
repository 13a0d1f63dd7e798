"""What headings state, durations, long tables and merged downloads."""

from datetime import UTC, datetime

import pytest

from rootzone.errors import RootzoneError
from rootzone.read import Reading, merge, read_log

NOON, ONE, TWO = (datetime(2025, 3, 13, hour) for hour in (12, 13, 14))


def columns(log):
    return log.values.to_dict(as_series=False)


@pytest.mark.parametrize(
    ("heading", "name", "unit", "depth"),
    [
        ("T (°C)", "T", "degC", None),
        ("T（℃）", "T", "degC", None),
        ("Temp (F)", "Temp", "degF", None),
        ("EC [µS/cm]", "EC", "uS/cm", None),
        ("EC (ms/cm)", "EC", "mS/cm", None),
        ("VWC (M³/M³)", "VWC", "m^3/m^3", None),
        ("PAR (umol/(m2 s))", "PAR", "umol/m^2/s", None),
        ("Rain (in)", "Rain", "inch", None),
        ("VWC_0-10cm (m3 m-3)", "VWC_0-10cm", "m^3*m^-3", "5 cm"),
        ("probe2-10cm", "probe2-10cm", None, "10 cm"),
        ("soil_0.5m", "soil_0.5m", None, "0.5 m"),
        ("T_2m", "T_2m", None, None),
        ("Temp (in)", "Temp (in)", None, None),
        ("T (min)", "T (min)", None, None),
        ("slab (C)", "slab (C)", None, None),
    ],
)
def test_heading(write, heading, name, unit, depth):
    path = write(f"time,{heading}\n2025-03-13 12:00,1.5\n")
    log = read_log(path)
    assert (columns(log), log.units.get(name), log.depths.get(name)) == ({name: [1.5]}, unit, depth)
    assert columns(read_log(path, columns=[heading])) == {heading: [1.5]}


def test_one_name_in_two_units_keeps_both_headings(write):
    log = read_log(write("time,T (°C),T (°F)\n2025-03-13 12:00,10,50\n"))
    assert log.units == {"T (°C)": "degC", "T (°F)": "degF"}


@pytest.mark.parametrize(
    ("heading", "hour", "minute"), [("Time (UTC)", 12, 0), ("time GMT+05:30", 6, 30), ("Zeit [CET]", 11, 0)]
)
def test_offset_in_a_heading_wins_over_the_setting(write, heading, hour, minute):
    log = read_log(write(f"{heading},wc\n2025-03-13 12:00,1\n"), Reading(timezone="-08:00"))
    assert log.time.to_list() == [datetime(2025, 3, 13, hour, minute, tzinfo=UTC)]


def test_offset_that_lost_its_sign_is_not_utc(write):
    assert read_log(write("time GMT 07:00,wc\n2025-03-13 12:00,1\n")).time.to_list() == [NOON]


def test_durations_become_seconds(write):
    text = "time,run\n2025-03-13 12:00,0:02:30\n2025-03-13 13:00,\n2025-03-13 14:00,26:00:00.5\n"
    log = read_log(write(text))
    assert (columns(log), log.units) == ({"run": [150, None, 93600.5]}, {"run": "s"})
    with pytest.raises(RootzoneError, match="row 3, column 'run': '2:30' is not a duration"):
        read_log(write(text.replace("13:00,", "13:00,2:30")))


LONG = "time,variable,value,unit\n2025-03-13 13:00,wc,61,%\n2025-03-13 12:00,wc,62,%\n2025-03-13 12:00,ec,3.5,mS/cm\n"


def test_long_table_is_pivoted_in_time_order(write):
    log = read_log(write(LONG))
    assert (log.time.to_list(), columns(log)) == ([NOON, ONE], {"wc": [62, 61], "ec": [3.5, None]})
    assert log.units == {"wc": "%", "ec": "mS/cm"}
    one = read_log(write(LONG), columns=["EC"])
    assert (one.time.to_list(), columns(one), one.available) == ([NOON], {"EC": [3.5]}, ("wc", "ec"))


def test_long_table_keeps_a_repeated_reading(write):
    log = read_log(write(LONG + "2025-03-13 12:00,wc,40,%\n"))
    assert (log.time.to_list(), columns(log)["wc"]) == ([NOON, NOON, ONE], [62, 40, 61])


def test_long_table_refuses_two_units_of_one_variable(write):
    with pytest.raises(RootzoneError, match="row 5: 'ec' is in uS/cm here and in mS/cm above"):
        read_log(write(LONG + "2025-03-13 13:00,ec,3500,uS/cm\n"))


def test_a_further_column_stops_the_pivot_until_it_is_the_site(write):
    path = write("time,slab,variable,value\n2025-03-13 12:00,A,wc,62\n2025-03-13 12:00,B,wc,70\n")
    assert read_log(path).values.columns == ["slab", "variable", "value"]
    log = read_log(path, Reading(site="slab"))
    assert dict(zip(log.site, log.values["wc"], strict=True)) == {"A": 62, "B": 70}


def test_long_table_under_other_names(write):
    path = write("time,what,amount\n2025-03-13 12:00,wc,62\n2025-03-13 12:00,,1\n")
    log = read_log(path, Reading(variable="what", value="amount"))
    assert (columns(log), log.counts) == ({"wc": [62]}, {"rows without a variable": 1})
    with pytest.raises(RootzoneError, match="needs `variable` and `value`"):
        read_log(path, Reading(variable="what"))


@pytest.fixture
def merged(write):
    return lambda *texts: merge([read_log(write(text, f"{number}.csv")) for number, text in enumerate(texts)])


def test_overlap_is_kept_once_and_a_new_probe_fills_in(merged):
    log = merged(
        "time,ec,wc\n2025-03-13 13:00,3,61\n2025-03-13 14:00,4,60\n",
        "time,wc\n2025-03-13 12:00,62\n2025-03-13 13:00,61\n",
    )
    assert (log.time.to_list(), columns(log)) == ([NOON, ONE, TWO], {"ec": [None, 3, 4], "wc": [62, 61, 60]})
    assert log.counts == {"rows merged with another file's": 1}


def test_contradicting_downloads_both_stay(merged):
    log = merged("time,wc\n2025-03-13 12:00,62\n", "time,wc\n2025-03-13 12:00,50\n")
    assert columns(log) == {"wc": [62, 50]}
    assert log.counts == {"rows kept though another file differs at their time": 2}


def test_repeated_hour_of_a_local_clock_survives_merging(merged):
    text = "time,rain\n2025-10-26 02:30,0.2\n2025-10-26 02:30,0.2\n"
    assert columns(merged(text, text)) == {"rain": [0.2, 0.2]}


def test_downloads_that_spell_a_channel_in_another_case_merge(merged):
    log = merged("time,WC (%)\n2025-03-13 12:00,62\n", "time,wc (%)\n2025-03-13 13:00,61\n")
    assert (columns(log), log.units, log.available) == ({"WC": [62, 61]}, {"WC": "%"}, ("WC",))


def test_channels_of_one_file_that_differ_in_case_stay_apart(merged):
    log = merged("time,T,t\n2025-03-13 12:00,1,2\n", "time,t\n2025-03-13 13:00,3\n")
    assert columns(log) == {"T": [1, None], "t": [2, 3]}


def toa5(station, value):
    return f"TOA5,{station}\nTIMESTAMP,wc\nTS,%\n,Smp\n2025-03-13 12:00:00,{value}\n"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("time,T (°C)\n2025-03-13 12:00,1\n", "time,T (°F)\n2025-03-13 13:00,34\n", "'T' is in degC in .* and in degF"),
        ("time,T\n2025-03-13 12:00,1\n", "time,T\n2025-03-13 13:00Z,1\n", "1.csv states its UTC offset and .*0.csv"),
        (toa5("North", 62), toa5("South", 50), r"different loggers \(North, South\)"),
    ],
)
def test_unlike_files_are_not_merged(merged, first, second, message):
    with pytest.raises(RootzoneError, match=message):
        merged(first, second)
