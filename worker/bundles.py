"""The bundles that one pool process keeps loaded and warm."""

import time
from collections.abc import Callable, Sequence

from models.bundle.contents import Bundle
from models.bundle.files import load_bundle
from models.device import choose, gpu_is_full
from models.pipeline import warm_up

# The active model, the one before it, the newest upload, and one under comparison.
BUNDLES_KEPT = 4
# A failure to load may be the machine's.
RETRY_S = 60
# Time for whatever else fills the GPU to finish.
GPU_RETRY_S = 2


def warm_bundle(data: bytes, device: str = "cpu") -> Bundle:
    """Load and check a bundle. A fault after that is the machine's, and no reason to reject it."""
    bundle = load_bundle(data, choose(device))
    warm_up(bundle)
    return bundle


class BundleCache:
    def __init__(self, fetch: Callable[[str], bytes], device: str) -> None:
        self._fetch, self._device = fetch, device
        self._warm: dict[str, Bundle] = {}  # The most recently used comes last.
        self._failed_at: dict[str, float] = {}
        self._gpu_full_until = 0.0

    def bundle(self, release_id: str) -> Bundle:
        is_warm = self.is_warm(release_id)
        self._warm[release_id] = self._warm.pop(release_id) if is_warm else self._load(release_id)
        self._warm = dict(list(self._warm.items())[-BUNDLES_KEPT:])
        return self._warm[release_id]

    def next_cold(self, wanted: Sequence[str]) -> str | None:
        """Return the first of these models that is not loaded, and has not just failed to load."""
        if time.monotonic() < self._gpu_full_until:
            return None
        resting = {id for id, at in self._failed_at.copy().items() if time.monotonic() < at + RETRY_S}
        return next((id for id in wanted if id not in self._warm and id not in resting), None)

    def is_warm(self, release_id: str) -> bool:
        return release_id in self._warm

    def has_failed(self, release_id: str) -> bool:
        return release_id in self._failed_at

    def _load(self, release_id: str) -> Bundle:
        try:
            bundle = warm_bundle(self._fetch(release_id), self._device)
        except Exception as error:
            if gpu_is_full(error):
                self._gpu_full_until = time.monotonic() + GPU_RETRY_S
            else:
                self._failed_at[release_id] = time.monotonic()
            raise
        self._failed_at.pop(release_id, None)
        return bundle
