"""What release 0.1.0 stored, and how to put it back. `freeze.py` made these files; never make them again.

Each database is an SQL dump in which a large value is written as <<NAME>>, and kept once for both.
"""

import json
import lzma
import re
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path

import psycopg
import zstandard

FOLDER = Path(__file__).parent
BUNDLE = FOLDER / "bundle-1.safetensors"
VALUES = FOLDER / "values-0001.tar.xz"
PASSWORD = "a password for tests"


@cache
def values():
    """Return the scans, meshes and pictures, each by its SHA-256."""
    with tarfile.open(VALUES) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def answers(kind):
    """Return the keys, the requests made, and what the release itself answered from this database."""
    return json.loads(lzma.decompress((FOLDER / f"{kind}-0001.json.xz").read_bytes()))


def restore_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(_script("sqlite"))


def restore_postgres(url):
    with psycopg.connect(url) as connection:
        connection.execute(_script("postgres"))


def _script(kind):
    def value(match):
        return (BUNDLE.read_bytes() if match[1] == "bundle" else zstandard.compress(values()[match[1]])).hex()

    return re.sub(
        r"<<(\w+)>>", value, lzma.decompress((FOLDER / f"{kind}-0001.sql.xz").read_bytes()).decode()
    )
