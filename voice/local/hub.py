"""Model files from the Hugging Face hub, which is contacted only for a file not yet on disk."""

import sys
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from platformdirs import user_cache_path

from voice.errors import UserError
from voice.local.integrity import is_file_complete

CACHE_DIRECTORY = user_cache_path("roadside-dispatch")
"""Holds converted models, and models that are not from the hub."""
_MAX_TIMEOUT_S = 600


def fetch_model_file(repo: str, name: str) -> Path:
    cached = try_to_load_from_cache(repo, name)
    if isinstance(cached, str) and is_file_complete(Path(cached)):
        return Path(cached)
    # The hub reads this environment variable on import, which may have happened already.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # A timeout of about 25 days or more overflows epoll's, and the hub passes it on unchecked.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_S)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_S)
    is_damaged = isinstance(cached, str)
    reason = "the cached file is damaged" if is_damaged else "once"
    print(f"Downloading {repo}/{name} ({reason})", file=sys.stderr)
    try:
        return Path(hf_hub_download(repo, name, force_download=is_damaged))
    except Exception as error:  # The hub, its HTTP client and the disk share no base class.
        raise UserError(
            f"could not download {repo}/{name} from Hugging Face ({type(error).__name__}): "
            "check the name, the network and the disk, then run `roadside download-files`"
        ) from error
