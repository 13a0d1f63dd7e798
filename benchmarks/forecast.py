"""Accuracy and time of rootzone's defaults beside NHITS and Chronos-2, in one run.

    python benchmarks/forecast.py REFEREE PEER_PYTHON [soil slab-wc slab-ec]

REFEREE is the folder of the independent scoring scripts. PEER_PYTHON is the interpreter of an environment with
neuralforecast and chronos-forecasting.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def output(*command: object) -> list[str]:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def main(referee: str, peer_python: str, *tasks: str) -> None:
    for task in tasks or ("soil", "slab-wc", "slab-ec"):
        ours = json.loads(output(sys.executable, Path(referee, "referee.py"), task)[-1].removeprefix(task))
        print(task, "rootzone", *(f"{name} {figure}" for name, figure in ours.items()), flush=True)
        for line in output(peer_python, Path(referee, "peers.py"), task):
            if " seconds " in line:
                print(task, line, f"({float(line.split()[-1]) / ours['seconds']:.1f} times ours)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
