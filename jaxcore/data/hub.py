"""Files from Hugging Face, with a message that names why one cannot be had."""

from pathlib import Path
from typing import Any

import huggingface_hub

from jaxcore.errors import InputError

LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class NoSuchFile(InputError):
    """The repository lacks the file."""


class Unreachable(InputError):
    """The hub did not answer, and the cache has no copy."""


def _explained(error: BaseException, repository: str, file: str, revision: str | None) -> InputError:
    from huggingface_hub import errors  # These bring an HTTP client, which is slow to import.

    # Where it has no copy to fall back on, the hub's client wraps a refusal in a complaint of the network.
    error = error if hasattr(error, "response") else error.__cause__ or error
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        cause = f"it is gated. Ask for access on its page at Hugging Face, and {LOG_IN}."
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = f"Hugging Face has no revision {revision} of it."
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        cause = f"no such folder, and no such model or data set on Hugging Face. If it is private, {LOG_IN}."
    elif status == 401:
        cause = f"Hugging Face refused your token (401). Unset a stale HF_TOKEN, or {LOG_IN}."
    elif status == 403:
        cause = f"access was refused (403), by Hugging Face or a proxy. Check your token, or {LOG_IN}."
    elif status == 404:
        return NoSuchFile(f"{repository}: Hugging Face has no {file} under that name.")
    else:
        cause = str(error).strip().partition("\n")[0]
        advice = "Try later" if status else "Check the network"
        return Unreachable(f"{repository}: the download failed ({cause}). {advice}.")
    return InputError(f"{repository}: {cause}")


def download(repository: str, file: str, revision: str | None = None, **options: Any) -> Path:
    """The file's place in the hub's cache. Without a network, an earlier copy serves."""
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision, **options))
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        if isinstance(error, OSError) and error.errno and error.filename:
            raise  # The disk is at fault.
        raise _explained(error, repository, file, revision) from error
