"""What pip would make of the pins on other machines, from the installed packages' own metadata."""

import subprocess
import sys
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
# Debian 12's own, Ubuntu 24.04's and Debian 13's.
PYTHONS = ("3.11.2", "3.12.3", "3.13.5")
IMPORT_THE_API = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import app
for module in pkgutil.walk_packages(app.__path__, "app."):
    importlib.import_module(module.name)
from facescreen.cli import main
for command in ["migrate"], ["keys", "list"], ["accounts", "list"], ["models", "list"]:
    main(command, standalone_mode=False)
"""


def listed(*names):
    lines = (line for name in names for line in (ROOT / name).read_text().splitlines())
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def needed(requirements, python):
    """Return every requirement that these bring in under this Python, by package."""
    version = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    found, waiting = {}, list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if requirement in found.setdefault(name, set()):
            continue
        found[name].add(requirement)
        settings = [version | {"extra": extra} for extra in ("", *requirement.extras)]
        for each in map(Requirement, metadata(name, "Requires-Dist")):
            if each.marker is None or any(map(each.marker.evaluate, settings)):
                waiting.append(each)
    return found


def metadata(name, field):
    """A package that only another Python needs is not installed here."""
    try:
        return distribution(name).metadata.get_all(field, [])
    except ModuleNotFoundError:
        return []


@pytest.mark.parametrize("python", PYTHONS)
def test_the_pins_suit_each_supported_python(python):
    pins = {
        canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in listed("constraints.txt")
    }
    packages = needed(listed(*(f"requirements/{name}.txt" for name in ("api", "science", "dev"))), python)
    # torch pins its own CUDA packages, and every environment comes with a setuptools.
    unpinned = packages.keys() - pins.keys() - {"setuptools"}
    assert {name for name in unpinned if not name.startswith(("nvidia-", "cuda-", "triton"))} == set()
    for name in packages.keys() & pins.keys():
        assert all(each.specifier.contains(pins[name]) for each in packages[name]), name
        assert all(python in SpecifierSet(each) for each in metadata(name, "Requires-Python")), name


def test_the_apis_image_has_all_that_the_api_imports(tmp_path, monkeypatch):
    installed = {"facescreen", *needed(listed("requirements/api.txt"), PYTHONS[0])}
    absent = [
        module
        for module, packages in packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, packages))
    ]
    assert {"numpy", "torch", "scipy", "trimesh"} <= set(absent)
    monkeypatch.setenv("FACESCREEN_DATA_DIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", IMPORT_THE_API, *absent], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
