import pytest
from support import bucket_study

from rootzone.errors import RootzoneError
from rootzone.samples.sources import Sources
from rootzone.study import load_study


def found(folder, pattern, *files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    sources = Sources(load_study(bucket_study()), folder)
    return [(path.relative_to(folder).as_posix(), site) for path, site in sources.find("series.log", pattern)]


def test_site_matches_a_folder_or_part_of_a_name(tmp_path):
    assert found(tmp_path, "{site}/log.csv", "007/log.csv", "b/log.csv", "c/other.csv") == [
        ("007/log.csv", "007"),
        ("b/log.csv", "b"),
    ]
    assert found(tmp_path, "x-*-{site}.txt", "x-2020-N-1.txt") == [("x-2020-N-1.txt", "N-1")]


def test_brackets_are_not_a_pattern_and_excels_lock_files_are_passed_over(tmp_path):
    assert found(tmp_path, "*[9].xlsx", "a[9].xlsx", "~$a[9].xlsx", "a9.xlsx") == [("a[9].xlsx", None)]


@pytest.mark.parametrize("pattern", ["../old/log.csv", "{old}/log.csv"])
def test_a_path_that_points_outside_never_finds_the_old_data(tmp_path, pattern):
    found(tmp_path / "old", "log.csv", "log.csv")
    pattern = pattern.format(old=tmp_path / "old")
    (tmp_path / "new").mkdir()
    with pytest.raises(RootzoneError, match="no such file"):
        found(tmp_path / "new", pattern)
    assert found(tmp_path / "new", pattern, "log.csv") == [("log.csv", None)]
