"""Groups of settings, and how values pass from one to another."""

from dataclasses import replace

import numpy as np

from jaxcore.settings.declaring import Settings, declared, like, setting
from jaxcore.settings.values import TEXT, whole


class Base(Settings):
    section = "First"
    max_count: int = setting(3, "How many.", whole(1, 9))
    names: object = setting(None, "Which.", TEXT, section="Second")


class Other(Base):
    section = "Third"
    max_count: int = like(Base, "max_count", default=5)
    drawn: bool = setting(True, "Whether to draw.", flags=("--draw/--no-draw",))


def test_a_setting_gets_its_flag_and_keeps_its_section():
    found = {name: (one.flag, one.section, one.default) for name, one in declared(Other).items()}
    assert found == {
        "max_count": ("--max-count", "First", 5),
        "names": ("--names", "Second", None),
        "drawn": ("--no-draw", "Third", True),
    }


def test_another_group_gets_what_was_given_and_its_own_defaults_for_the_rest():
    assert Base.of().into(Other).max_count == 5
    assert Base.of(max_count=3).into(Other).max_count == 3
    assert Other.of(drawn=False).into(Base, names="a") == Base(names="a")


def test_values_pass_on_however_the_group_was_made():
    for settings in (Base(max_count=7), replace(Base.of(), max_count=7)):
        assert settings.into(Other).max_count == 7


def test_only_another_value_than_the_default_is_a_change():
    settings = Other.of(max_count=5, names=np.arange(2), drawn=False)
    assert settings.changed(["max_count", "names", "drawn", "unknown"]) == ["names", "drawn"]
