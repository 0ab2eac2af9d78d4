"""A bundle: everything that screening needs, in one safetensors file. Opening one runs no code from it."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from torch import Tensor

from models.anthropometry.norms import Norms, growth_curves
from models.bundle.checks import check_parts, self_test
from models.bundle.contents import Bundle
from models.bundle.packing import pack, unpack
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.result import ModelCard, ModelManifest, Plain, Reference, model_id
from models.scoring.scorer import Scorer

FORMAT = 1
METADATA_KEY = "facescreen"
STARTER_FILE = Path(__file__).with_name("starter.safetensors")
# In SDs. Rounding differs between machines by far less, and a change of method by far more.
SELF_TEST_TOLERANCE = 0.02
# What torch raises when tensors of the wrong shape, type or range meet.
MISFIT_ERRORS = (RuntimeError, ValueError, IndexError, TypeError)


class InvalidBundle(ValueError):
    """Says why a file cannot be used as a model."""


class _Header(Plain):
    """Stored as JSON in the file's metadata."""

    format: int
    checksum: str  # Of the manifest and every tensor.
    manifest: ModelManifest


def assemble(
    template: Template,
    prior: Prior,
    scorer: Scorer,
    norms: Norms,
    *,
    reference: Reference,
    ages: tuple[float, float],
    card: ModelCard,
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
    )
    bundle = Bundle(manifest, template, prior, scorer, norms, self_test(scorer, manifest))
    return replace(bundle, manifest=manifest.model_copy(update={"id": model_id(save_bundle(bundle))}))


def save_bundle(bundle: Bundle) -> bytes:
    tensors = _tensors(bundle)
    manifest = bundle.manifest.model_copy(update={"id": ""})  # The id is the hash of the whole file.
    header = _Header(
        format=FORMAT, checksum=_checksum(manifest.model_dump(mode="json"), tensors), manifest=manifest
    )
    return safetensors.torch.save(tensors, {METADATA_KEY: header.model_dump_json()})


# The caller may be in inference mode, and scoring needs gradients through these tensors all the same.
@torch.inference_mode(False)
def load_bundle(data: bytes, device: str | torch.device = "cpu") -> Bundle:
    """Raises InvalidBundle unless the file is whole and unaltered, and its scorer passes its self-test."""
    manifest, stored = _open(data)
    try:
        # On the CPU first: an index out of range would leave a GPU unusable.
        bundle = _build(manifest, stored)
        check_parts(bundle.template, bundle.prior, bundle.scorer, bundle.norms, manifest)
        error = (self_test(bundle.scorer, manifest) - bundle.self_test).abs().max()
    except KeyError as missing:
        raise InvalidBundle(f"The bundle lacks the tensor {missing}.") from missing
    except MISFIT_ERRORS as cause:
        raise InvalidBundle(f"The bundle's shapes do not fit together: {str(cause)[:200]}") from cause
    if not error <= SELF_TEST_TOLERANCE:
        raise InvalidBundle(f"The bundle fails its self-test: a score is off by {error:.2f} SD.")
    if torch.device(device).type == "cpu":
        return bundle
    return _build(manifest, {name: tensor.to(device) for name, tensor in stored.items()})


def check_bundle(data: bytes) -> ModelManifest:
    """Return the manifest of a bundle that is fit to be activated. Raises InvalidBundle."""
    return load_bundle(data).manifest


def starter_bytes() -> bytes:
    return STARTER_FILE.read_bytes()


def load_starter(device: str | torch.device = "cpu") -> Bundle:
    return load_bundle(starter_bytes(), device)


def _tensors(bundle: Bundle) -> dict[str, Tensor]:
    tensors = pack(bundle.template, "template") | pack(bundle.prior, "prior") | pack(bundle.norms, "norms")
    tensors |= pack(bundle.scorer, "scorer", shared=(bundle.template,)) | {"self_test": bundle.self_test}
    # A copy holds none of the larger tensor that a view may have been cut from.
    return {
        name: each.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, each in tensors.items()
    }


def _build(manifest: ModelManifest, tensors: dict[str, Tensor]) -> Bundle:
    template = unpack(Template, tensors, "template")
    prior, norms = unpack(Prior, tensors, "prior"), unpack(Norms, tensors, "norms")
    scorer = unpack(Scorer, tensors, "scorer", shared=(template,))
    return Bundle(manifest, template, prior, scorer, norms, tensors["self_test"])


def _checksum(manifest: object, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


def _open(data: bytes) -> tuple[ModelManifest, dict[str, Tensor]]:
    try:
        tensors = safetensors.torch.load(data)
    except (SafetensorError, KeyError) as cause:
        raise InvalidBundle(
            "This is not a whole safetensors file: it is truncated, or of another format. Pickles are never "
            "opened. Send the file that `facescreen train` wrote."
        ) from cause
    header, stored_manifest = _header(data)
    if _checksum(stored_manifest, tensors) != header.checksum:
        raise InvalidBundle("The bundle was altered or damaged after training: its checksum does not match.")
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not tensor.float().isfinite().all():
            raise InvalidBundle(f"The tensor '{name}' holds values that are not finite.")
    return header.manifest.model_copy(update={"id": model_id(data)}), tensors


def _header(data: bytes) -> tuple[_Header, object]:
    """Also returns the manifest as stored, which later versions' defaults do not change."""
    # The library reads metadata only from a path. The file begins with its JSON header's length.
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}
    try:
        stored = json.loads(metadata[METADATA_KEY])
        if stored["format"] != FORMAT:
            raise InvalidBundle(
                f"The bundle is in format {stored['format']}, and this version of FaceScreen reads format "
                f"{FORMAT}. Upgrade FaceScreen."
            )
        return _Header.model_validate(stored), stored["manifest"]
    except (KeyError, TypeError, json.JSONDecodeError, ValidationError) as cause:
        raise InvalidBundle("This safetensors file has no readable FaceScreen manifest.") from cause
