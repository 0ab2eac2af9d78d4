"""Saving and opening a bundle. Opening one runs no code from it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError

from models.anthropometry.norms import Norms, growth_curves
from models.bundle.checks import check_parts, self_test
from models.bundle.contents import Bundle
from models.bundle.fixed_scan import drift_sd, screen_fixed_scan
from models.bundle.format import FORMAT, METADATA_KEY, Header, Tensors, contents_of, from_tensors, to_tensors
from models.bundle.lineage import flags_too_many
from models.bundle.upgrades import UPGRADES, Json, in_present_order, unknown_names
from models.device import OUT_OF_MEMORY
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.result import ModelCard, ModelManifest, Reference, model_id
from models.scoring.diagnoses import DiagnosisSignatures
from models.scoring.scorer import Scorer

STARTER_FILE = Path(__file__).with_name("starter.safetensors")
# In SDs. Rounding differs between machines by far less, and a change of method by far more.
SELF_TEST_TOLERANCE = 0.02


class InvalidBundle(ValueError):
    """Says why a file cannot be used as a model."""


def assemble(
    template: Template,
    prior: Prior,
    scorer: Scorer,
    norms: Norms,
    *,
    reference: Reference,
    ages: tuple[float, float],
    card: ModelCard,
    diagnoses: DiagnosisSignatures | None = None,
) -> Bundle:
    """Return the bundle of these parts, with the id that its file will have."""
    manifest = ModelManifest(
        id="",
        reference=reference,
        min_age=ages[0],
        max_age=ages[1],
        software_version=version("facescreen"),
        card=card,
        growth=growth_curves(norms),
        groups=list(scorer.expected.groups),
        max_threshold=scorer.whole.max_threshold,
        flags_too_many=flags_too_many(scorer.variation.variances),
        diagnoses=list(diagnoses.known) if diagnoses else [],
    )
    bundle = Bundle(
        manifest, template, prior, scorer, norms, self_test(scorer, manifest), diagnoses=diagnoses
    )
    bundle = replace(bundle, fixed_scan=screen_fixed_scan(bundle))
    return replace(bundle, manifest=manifest.model_copy(update={"id": model_id(save_bundle(bundle))}))


def save_bundle(bundle: Bundle) -> bytes:
    # The id is the hash of the whole file, and the drift depends on who opens it.
    manifest, tensors = bundle.manifest.model_copy(update={"id": "", "drift_sd": 0.0}), to_tensors(bundle)
    header = Header(
        format=FORMAT,
        checksum="",
        manifest=manifest,
        contents=contents_of(bundle),
        fixed_scan=bundle.fixed_scan,
    ).model_dump(mode="json")
    return safetensors.torch.save(
        tensors, {METADATA_KEY: json.dumps(header | {"checksum": checksum(header, tensors)})}
    )


# The caller may be in inference mode, and scoring needs gradients through these tensors all the same.
@torch.inference_mode(False)
def load_bundle(data: bytes, device: str | torch.device = "cpu") -> Bundle:
    """Raises InvalidBundle unless the file is whole and unaltered, and screens as it did when trained."""
    header, tensors = _open(data)
    with _rejected_as("The bundle's shapes do not fit together"):
        # On the CPU first: an index out of range would leave a GPU unusable.
        bundle = from_tensors(header, tensors)
        check_parts(bundle)
        error = (self_test(bundle.scorer, bundle.manifest) - bundle.self_test).abs().max()
    if not error <= SELF_TEST_TOLERANCE:
        raise InvalidBundle(f"The bundle fails its self-test: a score is off by {error:.2f} SD.")
    with _rejected_as("The bundle fails on the fixed test scan"):
        found = {"drift_sd": drift_sd(bundle), "max_threshold": bundle.scorer.whole.max_threshold}
    return _on(
        device, header.model_copy(update={"manifest": header.manifest.model_copy(update=found)}), tensors
    )


def check_bundle(data: bytes) -> ModelManifest:
    """Return the manifest of a bundle that is fit to be activated. Raises InvalidBundle."""
    return load_bundle(data).manifest


def starter_bytes() -> bytes:
    return STARTER_FILE.read_bytes()


@torch.inference_mode(False)
def load_starter(device: str | torch.device = "cpu") -> Bundle:
    """The starter ships with this version and is tested with it, so its checksum is check enough."""
    return _on(device, *_open(starter_bytes()))


def checksum(header: Json, tensors: Tensors) -> str:
    """Digest the header as it is stored, which later versions' defaults do not change."""
    sealed = header["manifest"] if header["format"] == 1 else header | {"checksum": ""}
    digest = hashlib.sha256(json.dumps(sealed, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().tobytes() if tensor.numel() else b"")
    return digest.hexdigest()


def _on(device: str | torch.device, header: Header, tensors: Tensors) -> Bundle:
    return from_tensors(header, {name: tensor.to(device) for name, tensor in tensors.items()})


@contextmanager
def _rejected_as(reason: str) -> Iterator[None]:
    """Blame the bundle for what torch raises when tensors of the wrong shape, type or range meet."""
    try:
        yield
    except OUT_OF_MEMORY:
        raise
    except KeyError as missing:
        raise InvalidBundle(f"The bundle lacks the tensor {missing}.") from missing
    except (RuntimeError, ValueError, IndexError, TypeError) as cause:
        raise InvalidBundle(f"{reason}: {str(cause)[:200]}.") from cause


def _open(data: bytes) -> tuple[Header, Tensors]:
    """Return the file's content in the present format, with the id of the file as it is."""
    stored, tensors = _unsealed(data)
    with _rejected_as("The bundle cannot be upgraded"):
        found = {
            "id": model_id(data),
            "flags_too_many": flags_too_many(tensors["scorer.variation.variances"]),
        }
        while stored["format"] != FORMAT:
            stored, tensors = UPGRADES[stored["format"]](stored, tensors)
    try:
        header = Header.model_validate(stored | {"manifest": stored["manifest"] | found})
    except (KeyError, TypeError, ValidationError) as cause:
        raise InvalidBundle("This safetensors file has no readable FaceScreen manifest.") from cause
    if unknown := unknown_names(header.contents):
        raise InvalidBundle(
            f"This version does not know the bundle's {unknown[0][:40]!r}. Upgrade FaceScreen."
        )
    with _rejected_as("The bundle's shapes do not fit together"):
        return header, in_present_order(header.contents, tensors, lambda: _open(starter_bytes())[1])


def _unsealed(data: bytes) -> tuple[Json, Tensors]:
    try:
        tensors = safetensors.torch.load(data)
    except (SafetensorError, KeyError) as cause:
        raise InvalidBundle(
            "This is not a whole safetensors file: it is truncated, or of another format. Pickles are never "
            "opened. Send the file that `facescreen train` wrote."
        ) from cause
    # The library reads metadata only from a path. The file begins with its JSON header's length.
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}
    try:
        stored = json.loads(metadata[METADATA_KEY])
        if stored["format"] not in (*UPGRADES, FORMAT):
            raise InvalidBundle(
                f"The bundle is in format {stored['format']}, and this version of FaceScreen reads formats "
                f"up to {FORMAT}. Upgrade FaceScreen."
            )
        is_whole = checksum(stored, tensors) == stored["checksum"]
    except (KeyError, TypeError, json.JSONDecodeError) as cause:
        raise InvalidBundle("This safetensors file has no readable FaceScreen manifest.") from cause
    if not is_whole:
        raise InvalidBundle("The bundle was altered or damaged after training: its checksum does not match.")
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not np.isfinite(tensor.float().numpy()).all():
            raise InvalidBundle(f"The tensor '{name}' holds values that are not finite.")
    return stored, tensors
