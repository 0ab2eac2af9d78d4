"""Prints the figures of speed. Run it on a quiet machine, with OMP_NUM_THREADS=1."""

import argparse
from pathlib import Path
from statistics import median

import torch

from benchmarks import overhead, workers
from benchmarks.peer import autofacemonker_seconds, peer_on_real
from benchmarks.speed import print_commands, registration_seconds, screening_seconds
from benchmarks.tables import print_table
from harness.faces.real import LANDMARKED, path_of, real_scan
from models.bundle.contents import Bundle
from models.bundle.files import load_starter
from models.device import choose

PEER_REPEATS = 3


def print_registration(bundle: Bundle) -> float:
    """Return MeshMonk's seconds on 3dmd.obj."""
    theirs = {name: median(peer_on_real(name)[1] for _ in range(PEER_REPEATS)) for name in LANDMARKED}
    ours = {name: registration_seconds(bundle, name) for name in LANDMARKED}
    ratios = {name: theirs[name] / ours[name] for name in LANDMARKED}
    rows = [
        (name, f"{len(real_scan(name).triangles):,}", theirs[name], f"{ours[name]:.3f}", round(ratios[name]))
        for name in LANDMARKED
    ]
    rows.append(("Median", "", "", "", round(median(ratios.values()))))
    print_table(["Scan", "Triangles", "MeshMonk (s)", "FaceScreen (s)", "Times faster"], rows)
    return theirs["3dmd"]


def print_screening(bundle: Bundle, peers_seconds: dict[str, float]) -> None:
    files = {"3dmd.obj": path_of("3dmd").read_bytes(), "With ten times the triangles": workers.tenfold_obj()}
    timed = {label: screening_seconds(bundle, data) for label, data in files.items()}
    rows = [(label, *stages.values(), whole) for label, (whole, stages) in timed.items()]
    print_table(["Seconds", "Read", "Register", "Score", "Explain", "Whole"], rows, digits=3)
    (plain, _), (tenfold, _) = timed.values()
    rows = [(f"{peer}, registration alone", each, each / plain) for peer, each in peers_seconds.items()]
    rows.append(("FaceScreen, with ten times the triangles", tenfold, tenfold / plain))
    print_table(["3dmd.obj", "Seconds", "Times our whole screening"], rows)


def print_service(peer_seconds: float) -> None:
    modes = {"Postgres and Redis": overhead.production_overhead(), "Embedded": overhead.embedded_overhead()}
    rows = [
        (
            mode,
            each.added_s,
            f"1/{peer_seconds / each.added_s:.0f}",
            each.reply_s,
            each.first_after_start_s,
            each.first_after_activation_s,
        )
        for mode, each in modes.items()
    ]
    header = ["Added (s)", "Of MeshMonk's time", "Reply (s)", "First after a start", "After an activation"]
    print_table(["Service", *header], rows, digits=2)
    rates = workers.throughput()
    rows = [
        ("One worker (scans a second)", rates.one_worker_per_s),
        ("Two workers (scans a second)", rates.two_workers_per_s),
        ("Two over one", rates.ratio),
        ("Peak memory with ten times the triangles (GB)", workers.peak_memory_gb()),
    ]
    print_table(["Workers", ""], rows, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="For the tables that need no service.")
    parser.add_argument("--no-service", action="store_true", help="Leave out what needs Postgres and Redis.")
    parser.add_argument(
        "--autofacemonker",
        nargs=2,
        type=Path,
        metavar=("PYTHON", "SCAN"),
        help="A Python that has AutoFaceMonker, and a copy of 3dmd.obj with its texture.",
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    bundle = load_starter(choose(options.device))
    peers_seconds = {"MeshMonk": print_registration(bundle)}
    if options.autofacemonker:
        peers_seconds["AutoFaceMonker"] = autofacemonker_seconds(*options.autofacemonker)
    print_screening(bundle, peers_seconds)
    print_commands()
    if not options.no_service:
        print_service(peers_seconds["MeshMonk"])


if __name__ == "__main__":
    main()
