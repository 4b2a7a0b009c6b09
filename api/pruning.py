"""The `prune` operation: frees the disk that taskmill takes on a Docker engine."""

from ..environments.sandboxes.images import Pruned, prune_images
from ..warehouse.records import Environment
from .context import Context


def prune(context: Context, everything: bool) -> Pruned:
    needed = [] if everything else context.store.read(Environment)
    return prune_images(context.settings.sandbox.docker_image, needed)
