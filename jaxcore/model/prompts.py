"""A zero-shot model's text for each class, and the head that those texts make."""

import json
import logging

from jaxcore.data.classes import Classes
from jaxcore.data.images.sources import digest
from jaxcore.data.store import Store
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few
from jaxcore.model.model import TextTower
from jaxcore.recipe import Head, Recipe

log = logging.getLogger(__name__)
DEFAULT_PROMPT = "a photo of a {}"


def check_prompt(prompt: str | None) -> None:
    if prompt is not None and "{}" not in prompt:
        raise InputError(f"--prompt must have {{}} where a class's name goes, which {prompt!r} lacks.")


def class_texts(classes: Classes, prompt: str | None) -> list[str]:
    """The `prompt`, or the default one, for each class.

    >>> class_texts(Classes(["ankle_boot", "bag"]), None)
    ['a photo of a ankle boot', 'a photo of a bag']
    """
    names = [name.split(",")[0] if classes.ids else name.replace("_", " ") for name in classes.names]
    if prompt is None and all(whole_number(name) is not None for name in names):
        raise InputError(
            f"A zero-shot model knows a class by its name, and the labels are {first_few(names, 3)}. "
            "Give --class-names, a file with a name on each line. If the pictures show these numbers, "
            "say so with --prompt."
        )
    return [(prompt or DEFAULT_PROMPT).replace("{}", name) for name in names]


def head_of_texts(
    store: Store, recipe: Recipe, tower: TextTower, classes: Classes, prompt: str | None
) -> tuple[Head, str]:
    """The head for these `classes`, from the `store` if it is there; and a digest of what decides it."""
    texts = class_texts(classes, prompt)
    log.info("The texts of the classes are %s.", first_few([f"“{text}”" for text in texts], 2))
    wording = digest(json.dumps([tower.digest(), texts]).encode())
    saved = store.saved_head(recipe, classes, wording)
    return saved[0] if saved else tower.head(texts), wording
