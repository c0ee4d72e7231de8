"""What --save-predictor does, for an audit and for a site alike."""

import logging
from pathlib import Path

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.settings.table import Place

log = logging.getLogger(__name__)


def check_predictor_file(path: Place | None, models: int) -> None:
    """Refuse --save-predictor for several `models`, or where it would replace anything but a predictor."""
    if path and models > 1:
        raise InputError(
            "--save-predictor keeps one model's predictor. Give that model alone, with the same --seed."
        )
    if path and Path(path).exists() and Path(path).stat().st_size:
        try:
            Predictor.load(path)
        except InputError as error:
            raise InputError(f"{error} It was left alone: choose another --save-predictor.") from error


def keep_predictor(fitted: Predictor, path: Place) -> None:
    """Save the predictor, and say so."""
    fitted.save(path)
    log.info("Saved the predictor (%s) as %s", fitted.method.title, path)
