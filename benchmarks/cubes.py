"""From a raw cube and its references to the calibrated canopy spectrum, beside PlantCV. The cubes are simulated.

    python -m venv .venv-peers && .venv-peers/bin/pip install plantcv
    python benchmarks/cubes.py .venv-peers/bin/python

Each run is a process of its own, and the sides take turns. The median time counts, without imports and with the files
in the page cache; memory is the peak resident size, with imports. Linux only. It writes 2 GB to the temporary folder.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

RUNS = 5
HEAP = 500_000_000
THRESHOLD = 0.4
WAYS = "analysis", "mean"


def write(folder: str, lines: str, samples: str, reference_lines: str) -> dict:
    from rootzone.simulate.cubes import Camera, write_cube, write_references
    from rootzone.simulate.plants import seedling

    rng, camera = np.random.default_rng(0), Camera((int(lines), int(samples)), bands=300, across=0.36)
    write_references(Path(folder, "white.hdr"), Path(folder, "dark.hdr"), camera, rng, int(reference_lines))
    truth = write_cube(Path(folder, "plant.hdr"), [seedling(rng, 0.3, 14)], camera, rng)
    return {"spectrum": truth.spectra[0].tolist(), "pixels": int((truth.labels == 0).sum())}


def ours(folder: str) -> dict:
    """All that `rootzone extract` does with a capture, indices and overlay too. PlantCV's side does not smooth."""
    from rootzone.sensing.contract import WHOLE, Capture
    from rootzone.sensing.cubes.measure import measure
    from rootzone.study.captures.cube import CubeCaptures

    settings = CubeCaptures(kind="cube", path="plant.hdr", smoothing=0)
    references = {name: (Path(folder, f"{name}.hdr"),) for name in ("white", "dark")}
    start = time.perf_counter()
    plant = measure(Capture((Path(folder, "plant.hdr"),), references), settings).plants[WHOLE]
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "spectrum": plant.spectrum.tolist(), "pixels": int(plant.traits["canopy_pixels"])}


def limited(folder: str) -> dict:
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP, HEAP))
    return ours(folder)


def plantcv(folder: str, way: str) -> dict:
    """By its own analysis, which also gives spreads and a chart; or by the shortest way, a plain mean."""
    from plantcv import plantcv as pcv

    start = time.perf_counter()
    raw, white, dark = (pcv.readimage(f"{folder}/{name}.raw", mode="envi") for name in ("plant", "white", "dark"))
    cube = pcv.hyperspectral.calibrate(raw, white, dark)
    mask = pcv.spectral_index.ndvi(cube).array_data > THRESHOLD
    if way == "mean":
        spectrum = cube.array_data[mask].mean(axis=0)
    else:
        pcv.analyze.spectral_reflectance(cube, mask.astype(np.uint8), n_labels=1, label="plant")
        spectrum = np.array(pcv.outputs.observations["plant_1"]["wavelength_means"]["value"])
    return {"seconds": time.perf_counter() - start, "spectrum": spectrum.tolist(), "pixels": int(mask.sum())}


def run(python: str, *arguments: object) -> dict:
    return json.loads(subprocess.check_output([python, __file__, *map(str, arguments)]).splitlines()[-1])


def summary(name: str, runs: Sequence[dict], truth: dict) -> tuple[float, float]:
    times, megabytes = [one["seconds"] for one in runs], max(one["megabytes"] for one in runs)
    print(
        f"  {name:17} {statistics.median(times):6.3f} s ({min(times):.3f} to {max(times):.3f}) {megabytes:6.0f} MB  "
        f"{runs[0]['pixels']} of {truth['pixels']} canopy pixels, {apart(runs[0], truth):.1e} from the true spectrum"
    )
    return statistics.median(times), megabytes


def apart(one: dict, other: dict) -> float:
    return float(np.abs(np.subtract(one["spectrum"], other["spectrum"])).max())


def main(python: str) -> None:
    for title, lines in (("references of 20 lines", 20), ("whole frames as references", 480)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"640 × 480 × 300, {title}")
            truth = run(sys.executable, "write", folder, 480, 640, lines)
            sides = [(sys.executable, "ours", folder), *((python, "plantcv", folder, way) for way in WAYS)]
            mine, *others = zip(*([run(*side) for side in sides] for _ in range(RUNS)), strict=True)
        own = summary("ours", mine, truth)
        for way, theirs in zip(WAYS, others, strict=True):
            speed, memory = np.divide(summary(f"PlantCV, {way}", theirs, truth), own)
            difference = apart(mine[0], theirs[0])
            print(f"    ours is {speed:.1f} times as fast in 1/{memory:.1f} of the memory, and {difference:.1e} apart")
            if difference > 1e-3:
                sys.exit("The spectra do not agree.")
    with tempfile.TemporaryDirectory() as folder:
        truth = run(sys.executable, "write", folder, 2100, 1600, 20)
        print(f"{Path(folder, 'plant.raw').stat().st_size / 1e9:.2f} GB under a heap of {HEAP / 1e6:.0f} MB")
        summary("ours", [run(sys.executable, "limited", folder) for _ in range(3)], truth)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:] or sys.exit(__doc__)
    if command in {"write", "ours", "limited", "plantcv"}:
        result = globals()[command](*arguments)
        print(json.dumps(result | {"megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6}))
    else:
        main(command)
