"""Builds both images with buildah, and screens a simulated scan through the two.

It needs root, buildah, Postgres and Redis, but no container engine. The containers share the host's
network, and reach throwaway servers on loopback. Options after `--` go to `buildah build`.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.tables import print_table
from harness.service.servers import Postgres, Redis, eventually, free_port
from harness.service.stack import screened
from models.simulation.scans import sample_scans

ROOT = Path(__file__).parents[1]
TARGETS = ("api", "worker")
# The Debian release whose own Python is 3.11.
DEBIAN = "bookworm"
START_LIMIT_S, STOP_LIMIT_S = 180, 10
AS_IN_COMPOSE = ("--cap-drop=ALL", "--mount=type=tmpfs,dst=/tmp")


class Buildah:
    """Keeps its images in a folder of its own, and needs neither overlay mounts nor a container runtime."""

    def __init__(self, folder: Path) -> None:
        self.command = [
            "buildah",
            f"--root={folder}/images",
            f"--runroot={folder}/run",
            "--storage-driver=vfs",
        ]
        self.environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}

    def __call__(self, *arguments: object) -> str:
        command = [*self.command, *map(str, arguments)]
        return subprocess.check_output(command, env=self.environment, text=True).strip()

    @contextmanager
    def running(self, *arguments: str) -> Iterator[subprocess.Popen]:
        command = [*self.command, "run", *arguments]
        with subprocess.Popen(command, env=self.environment, start_new_session=True) as process:
            try:
                yield process
                # An engine signals the container's first process. Signalling buildah would kill it outright.
                descendants = psutil.Process(process.pid).children(recursive=True)
                next(each for each in descendants if each.name() == "facescreen").terminate()
                process.wait(STOP_LIMIT_S)
            finally:
                process.terminate()


def debian_base(buildah: Buildah) -> str:
    """Make a stand-in for the official Python image from Debian's packages, and return its name."""
    container = buildah("from", "scratch")
    packages = "--include=python3-venv,ca-certificates"
    subprocess.run(
        ["debootstrap", "--variant=minbase", packages, DEBIAN, buildah("mount", container)], check=True
    )
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
    buildah("run", container, "python3", "-m", "venv", "/usr/local")
    buildah("commit", "--rm", container, "localhost/debian-python")
    return "localhost/debian-python"


def build(buildah: Buildah, target: str, options: list[str]) -> tuple[str, float, str]:
    """Return the image's name, the seconds that building it took, and its size."""
    start = time.monotonic()
    buildah("build", f"--target={target}", f"--tag={target}", *options, ROOT)
    return target, time.monotonic() - start, buildah("images", "--format={{.Size}}", f"localhost/{target}")


def screen_through(buildah: Buildah) -> dict:
    """Start the service as the deployment page does, and return one screening's document."""
    with ExitStack() as opened:
        postgres, redis = opened.enter_context(closing(Postgres())), opened.enter_context(closing(Redis()))
        settings = [
            f"--env=FACESCREEN_DATABASE_URL={postgres.new_database()}",
            f"--env=FACESCREEN_BROKER_URL={redis.url}",
            *AS_IN_COMPOSE,
        ]
        api, worker = ([*settings, buildah("from", f"localhost/{target}"), "--"] for target in TARGETS)
        buildah("run", *api, "facescreen", "migrate")
        buildah("run", *worker, "facescreen", "models", "activate", "starter", "--acknowledge-simulated")
        key, port = buildah("run", *api, "facescreen", "keys", "create", "--role", "clinic"), free_port()
        # A later `--host` overrides the image's own, which would listen on all of this machine's addresses.
        address = ["--host", "127.0.0.1", "--port", str(port)]
        containers = [
            opened.enter_context(buildah.running(*api, *_default_command(buildah, "api"), *address)),
            opened.enter_context(buildah.running(*worker, *_default_command(buildah, "worker"))),
        ]
        headers = {"Authorization": f"Bearer {key}"}
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=150)
        eventually(lambda: _is_ready(client, containers), START_LIMIT_S)
        buildah("run", *worker, "facescreen", "worker", "--check")
        client.get("/", follow_redirects=True).raise_for_status()
        sample = sample_scans()[0]
        document = screened(client, sample.data, age=str(sample.age_years), sex=sample.sex)
        client.get(f"/v1/screenings/{document['id']}/report.pdf").raise_for_status()
        return document


def _default_command(buildah: Buildah, target: str) -> list[str]:
    return json.loads(buildah("inspect", "--type=image", f"localhost/{target}"))["OCIv1"]["config"]["Cmd"]


def _is_ready(client: httpx.Client, containers: list[subprocess.Popen]) -> bool:
    time.sleep(1)
    if any(each.poll() is not None for each in containers):
        raise SystemExit("A container stopped. Its log, above, says why.")
    with suppress(httpx.TransportError):
        return client.get("/readyz").is_success
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--debootstrap",
        action="store_true",
        help="Build on Debian's packages, where no registry can be reached.",
    )
    parser.add_argument("build_options", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # The images' user is not root, and must be able to reach their files.
        Path(folder).chmod(0o755)
        buildah = Buildah(Path(folder))
        base = [f"--build-arg=BASE_IMAGE={debian_base(buildah)}"] if given.debootstrap else []
        built = [build(buildah, target, [*base, *given.build_options]) for target in TARGETS]
        print_table(["Image", "Built in (s)", "Size"], built, digits=0)
        document = screen_through(buildah)
    if document["status"] != "scored":
        raise SystemExit(f"The scan was not scored: {document}")
    print(f"The scan was scored, at percentile {document['result']['outlier']['percentile']:.0f}.")


if __name__ == "__main__":
    main()
