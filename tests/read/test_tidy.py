"""`rootzone read` and `rootzone.tidy`."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

import rootzone
from rootzone.cli import app
from rootzone.errors import RootzoneError

LOG = "VWC_5cm (%);Zeit;note\n61,5;13.03.2025 12:00;wet\nNaN;13.03.2025 12:30;\n"
TIDY = "time,VWC_5cm,note\n2025-03-13T12:00:00,61.5,wet\n2025-03-13T12:30:00,,\n"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "tidy.csv"


def read(*arguments):
    return CliRunner().invoke(app, ["read", *map(str, arguments)], catch_exceptions=False)


def test_command_writes_the_table_and_its_channels(write, out):
    result = read(write(LOG), "--out", out)
    assert out.read_text() == TIDY
    assert out.with_name("tidy.channels.csv").read_text() == "channel,unit,depth,quantity\nVWC_5cm,%,5 cm,\nnote,,,\n"
    assert "2 row(s) of 2 channel(s)" in result.stderr
    assert "stamps are as written. --timezone gives them one" in result.stderr


def test_command_pipes_the_table_alone_and_loads_no_torch(write):
    code = "import sys; from rootzone.cli import app; app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    command = [sys.executable, "-c", code, "read", write(LOG), "--out", "/dev/stdout"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == TIDY


def test_messages_name_options(write, out):
    path = write("time,wc\n03/04/2025,1\n")
    with pytest.raises(RootzoneError, match='--date-order "dmy"'):
        read(path, "--out", out)
    assert not out.exists()
    read(path, "--out", out, "--date-order", "dmy")
    assert out.read_text() == "time,wc\n2025-04-03T00:00:00,1.0\n"


def test_stated_offsets_are_kept_in_the_file_and_the_frame_is_in_utc(write, out):
    table = rootzone.tidy(write("time,wc\n2025-03-13T12:00:00.25-03:30,1\n2025-03-13T18:00:00+02:00,2\n"), out)
    assert out.read_text() == "time,wc\n2025-03-13T12:00:00.250-03:30,1.0\n2025-03-13T18:00:00+02:00,2.0\n"
    assert table["time"][1] == datetime(2025, 3, 13, 16, tzinfo=UTC)


def test_timezone_gives_each_stamp_its_offset(write, out):
    path = write("slab,time,wc\n007,2025-03-30 01:30,1\n007,2025-03-30 03:00,2\n")
    rootzone.tidy(path, out, site="slab", timezone="Europe/Amsterdam")
    assert out.read_text() == "time,site,wc\n2025-03-30T01:30:00+01:00,007,1.0\n2025-03-30T03:00:00+02:00,007,2.0\n"


def test_downloads_merge(write, out):
    later = write("time,wc\n2025-03-13T13:00+01:00,2\n2025-03-13T14:00+01:00,3\n", "b.csv")
    result = read(later, write("time,wc\n2025-03-13T11:00Z,1\n2025-03-13T12:00Z,2\n"), "--out", out)
    assert out.read_text().splitlines()[1:] == [
        "2025-03-13T11:00:00+00:00,1.0",
        "2025-03-13T13:00:00+01:00,2.0",
        "2025-03-13T14:00:00+01:00,3.0",
    ]
    assert "1 rows merged" in result.stderr


def test_states_hold_until_they_change_or_are_unavailable(write):
    changes = [("a", 5), ("b", "on"), ("a", "unavailable"), ("b", "off")]
    rows = "".join(f"{entity},{state},2025-03-13T12:0{n}:00Z\n" for n, (entity, state) in enumerate(changes))
    table = rootzone.tidy(write("entity_id,state,last_changed\n" + rows))
    assert table.drop("time").rows() == [(5, None), (5, 1), (None, 1), (None, 0)]


def test_formulas_stay_text(write, out):
    rootzone.tidy(write("time,=1+1 (mm),note\n2025-03-13 12:00,-2,@SUM(A1)\n"), out)
    assert out.read_text() == "time,'=1+1,note\n2025-03-13T12:00:00,-2.0,'@SUM(A1)\n"
    assert out.with_name("tidy.channels.csv").read_text().splitlines()[1] == "'=1+1,mm,,"


def test_channel_called_time_makes_way(write):
    table = rootzone.tidy(write("stamp,time\n2025-03-13 12:00,30\n"), time="stamp")
    assert table.to_dict(as_series=False) == {"time": [datetime(2025, 3, 13, 12)], "time (2)": [30]}


def test_units_of_an_earlier_table_do_not_stay(write, out):
    bare, beside = write("time,ec\n2025-03-13 12:00,3\n", "bare.csv"), out.with_name("tidy.channels.csv")
    rootzone.tidy(bare, out)
    assert not beside.exists()
    rootzone.tidy(write(LOG), out)
    rootzone.tidy(bare, out)
    assert beside.read_text() == "channel,unit,depth,quantity\nec,,,\n"


@pytest.mark.parametrize("name", ["tidy.csv", "tidy.channels.csv", "linked.csv"])
def test_an_input_is_never_overwritten(write, out, name):
    path = write(LOG, name)
    if name == "linked.csv":
        out.symlink_to(path)
    with pytest.raises(RootzoneError, match="would be overwritten"):
        rootzone.tidy(str(path), out)
    assert path.read_text() == LOG


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"time_zone": "UTC"}, "no setting `time_zone`.*timezone"), ({"date_order": "dym"}, "'dmy' or 'mdy' or 'ymd'")],
)
def test_wrong_settings(write, settings, message):
    with pytest.raises(RootzoneError, match=message):
        rootzone.tidy(write(LOG), **settings)
