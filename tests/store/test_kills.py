import random
import subprocess
import sys
from contextlib import closing

import pytest

from rootzone.store import Store

BATCH = 400
# One interpreter forks each writer, as twenty imports would take far longer than the kills.
WRITERS = f"""
import itertools, os, signal, sys, time
from rootzone.store import Reading, Store

for turn, pause in enumerate(sys.stdin):
    heard, said = os.pipe()
    if not (writer := os.fork()):
        store = Store(sys.argv[1])
        for batch in itertools.count(1):
            store.add(Reading(f"site {{i}}", f"turn {{turn}}", batch, batch + i / 2) for i in range({BATCH}))
            os.write(said, b".")
    os.close(said)
    with os.fdopen(heard, "rb") as acknowledgements:
        first = acknowledgements.read(1)
        time.sleep(float(pause))
        os.kill(writer, signal.SIGKILL)
        print(len(first + acknowledgements.read()), os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="there is no kill -9 on Windows")
def test_twenty_kills_lose_nothing_that_was_acknowledged_and_leave_no_half_batch(tmp_path):
    chance, path = random.Random(0), tmp_path / "live.db"
    pauses = "\n".join(str(chance.uniform(0, 0.06)) for _ in range(20))
    done = subprocess.run(
        [sys.executable, "-c", WRITERS, path], input=pauses, capture_output=True, text=True, timeout=120, check=True
    )
    turns = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    assert [status for _, status in turns] == [-9] * 20
    with closing(Store(path, create=False)) as store:
        assert store.database.rows("PRAGMA integrity_check") == [("ok",)]
        for turn, (acknowledged, _) in enumerate(turns):
            rows = store.readings([f"turn {turn}"]).select("site", "time", "value").rows()
            # The last batch may have been committed just before the kill, and never acknowledged.
            batches = len(rows) // BATCH
            assert 1 <= acknowledged <= batches <= acknowledged + 1
            assert set(rows) == {(f"site {i}", n, n + i / 2) for n in range(1, batches + 1) for i in range(BATCH)}
