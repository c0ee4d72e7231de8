"""Files from Hugging Face, with a message that names why one cannot be had."""

from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from jaxcore.errors import InputError

LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class NoSuchFile(InputError):
    """The repository exists, but lacks the file."""


def _cause(error: BaseException, repository: str, revision: str | None) -> str:
    # Where it has no copy to fall back on, the hub's client wraps a refusal in a complaint of the network.
    inner = error if hasattr(error, "response") else error.__cause__ or error
    status, text = getattr(getattr(inner, "response", None), "status_code", None), str(inner).strip()
    if isinstance(inner, errors.GatedRepoError):
        return f"it is gated. Ask for access on the page of {repository} at Hugging Face, and {LOG_IN}."
    if isinstance(inner, errors.RevisionNotFoundError):
        return f"Hugging Face has no revision {revision} of it."
    if isinstance(inner, errors.RepositoryNotFoundError | errors.HFValidationError):
        return f"no such folder, and no such model or data set on Hugging Face. If it is private, {LOG_IN}."
    if status == 401:
        return f"Hugging Face refused your token (401). Unset a stale HF_TOKEN, or {LOG_IN}."
    if status == 403:
        return (
            f"access was refused (403), by Hugging Face or a proxy. Check your token's rights, or {LOG_IN}."
        )
    first_line = text.partition("\n")[0]
    return f"the download failed ({first_line}). " + ("Try again later." if status else "Check the network.")


def download(repository: str, file: str, revision: str | None = None, **options: Any) -> Path:
    """The file's place in the hub's cache. Without a network, an earlier copy serves."""
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision, **options))
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        known = isinstance(error, errors.LocalEntryNotFoundError) and huggingface_hub.try_to_load_from_cache(
            repository, file, revision=revision, repo_type=options.get("repo_type")
        )
        if isinstance(error, errors.RemoteEntryNotFoundError) or known is huggingface_hub._CACHED_NO_EXIST:
            raise NoSuchFile(f"{repository}: Hugging Face has no {file} under that name.") from error
        if isinstance(error, OSError) and error.errno and error.filename:
            raise
        raise InputError(f"{repository}: {_cause(error, repository, revision)}") from error
