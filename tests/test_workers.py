import os
import time

import joblib
import pytest

from rootzone import workers


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_long_work_moves_to_other_processes_and_short_work_stays(monkeypatch):
    def work(number):
        time.sleep(0.01)
        return number**2, os.getpid()

    assert {pid for _, (_, pid) in workers.spread_out(work, range(6), "")} == {os.getpid()}
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0.01)
    found = dict(workers.spread_out(work, range(8), ""))
    assert [found[i][0] for i in range(8)] == [i**2 for i in range(8)]
    assert found[7][1] != os.getpid()
