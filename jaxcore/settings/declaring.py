"""How a setting is declared: as a field of a dataclass, with all that its flag and its keyword need."""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

from jaxcore.settings.values import Values

Group = TypeVar("Group", bound="Settings")


@dataclass(frozen=True)
class Setting:
    """What is known of a setting besides its name, type and default."""

    help: str
    values: Values | None = None  # which values are allowed, and how a flag's text becomes one
    flags: tuple[str, ...] | None = None  # if not `--its-name`. Without any, it is for Python alone
    metavar: str | None = None
    several: bool = False  # whether the flag may be repeated
    usually: str = ""  # the default in words, where its value would not explain it
    in_python: str = ""  # a further sentence for the keyword's help
    section: str = ""  # of the command's help, if not that of its group
    synonym_of: str = ""


def setting(default: Any, help: str, values: Values | None = None, **more: Any) -> Any:
    """A field of `Settings`. `more` are the further fields of `Setting`."""
    return field(default=default, metadata={"setting": Setting(help, values, **more)})


def argument(help: str, values: Values | None = None, default: Any = MISSING, **more: Any) -> Any:
    """A field that the command takes by its place, without a flag."""
    return setting(default, help, values, flags=("",), **more)


def synonym(name: str) -> Any:
    """A keyword that stands for another."""
    return setting(None, f"Another name for `{name}`.", flags=(), synonym_of=name)


def like(group: type["Settings"], name: str, default: Any = MISSING, **changes: Any) -> Any:
    """Another group's setting, for a function that takes it with another default or in another place."""
    original = declared(group)[name]
    return field(
        default=original.default if default is MISSING else default,
        metadata={"setting": replace(original.setting, **changes)},
    )


class Declared(NamedTuple):
    name: str
    default: Any
    setting: Setting

    @property
    def flags(self) -> tuple[str, ...]:
        """Its spellings on the command line. An argument has one that is empty."""
        return (f"--{self.name.replace('_', '-')}",) if self.setting.flags is None else self.setting.flags


def declared(group: type["Settings"]) -> dict[str, Declared]:
    """A group's settings by name, each with its section."""

    def of_field(one: Field[Any]) -> Declared:
        owner = next(base for base in group.__mro__ if one.name in vars(base).get("__annotations__", ()))
        found: Setting = one.metadata["setting"]
        return Declared(
            one.name, one.default, replace(found, section=found.section or vars(owner).get("section", ""))
        )

    return {one.name: of_field(one) for one in fields(group) if "setting" in one.metadata}


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True)
class Settings:
    """A group of settings. A function takes several groups by inheriting from them all.

    Each subclass is a frozen dataclass. With `kw_only=False`, its own fields may be given by their place.
    """

    section: ClassVar[str] = ""  # where the command's help lists the group's flags
    given: frozenset[str] = field(default=frozenset(), init=False, repr=False, compare=False)

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        dataclass(cls, frozen=True, kw_only=kw_only)

    def __post_init__(self) -> None:
        for one in fields(self):
            about: Setting | None = one.metadata.get("setting")
            value = getattr(self, one.name)
            if (
                about
                and about.values
                and value is not None
                and value is not one.default
                and not about.several
            ):
                about.values.check(one.name, value)

    @classmethod
    def of(cls: Callable[..., Group], **values: Any) -> Group:
        """The settings with these `values`, which are then known to have been `given`."""
        settings = cls(**values)
        object.__setattr__(settings, "given", frozenset(values))
        return settings

    def into(self, group: type[Group], **changes: Any) -> Group:
        """Another `group`, with those of the given settings that it has, and with any `changes`."""
        names = self.given.intersection(one.name for one in fields(group))
        return group.of(**{name: getattr(self, name) for name in names} | changes)

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that were given another value than their default."""
        defaults = {one.name: one.default for one in fields(self)}

        def is_default(name: str) -> bool:
            value = getattr(self, name)
            return isinstance(value, str | int | float | tuple) and value == defaults[name]

        return [name for name in names if name in self.given and not is_default(name)]
