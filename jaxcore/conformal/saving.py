"""The saved predictor's format: arrays and one JSON string in an `.npz`."""

import json
import zipfile
from dataclasses import asdict
from os import PathLike
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import UInt32

from jaxcore.conformal.blocks import AnyArray
from jaxcore.conformal.groups import Groups
from jaxcore.conformal.scores import Key, Scoring
from jaxcore.errors import InputError, check_version

FORMAT_VERSION = 1


def to_arrays(
    groups: Groups, seed: UInt32[AnyArray, "2"], scoring: Scoring, predictor: str, smoothed: bool
) -> dict[str, Any]:
    settings = {
        "version": FORMAT_VERSION,
        "scoring": asdict(scoring),
        "predictor": predictor,
        "smoothed": smoothed,
    }
    arrays = {**groups._asdict(), "keys": groups.keys.main, "tiebreaks": groups.keys.tiebreak, "seed": seed}
    return {"settings": json.dumps(settings), **{name: a for name, a in arrays.items() if a is not None}}


def read(path: str | PathLike[str]) -> tuple[Groups, UInt32[AnyArray, "2"], Scoring, str, bool]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as saved:
            settings = json.loads(saved["settings"].item())
            check_version(path, settings["version"], FORMAT_VERSION)
            keys = Key(*(jnp.asarray(saved[name]) for name in ("keys", "tiebreaks") if name in saved))
            groups = Groups(keys, *(jnp.asarray(saved[name]) for name in Groups._fields[1:]))
            scoring = Scoring(**settings["scoring"])
            return groups, jnp.asarray(saved["seed"]), scoring, settings["predictor"], settings["smoothed"]
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved predictor, or is damaged.") from error
