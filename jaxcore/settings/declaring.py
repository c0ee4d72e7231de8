"""How a setting is declared: as a field of a dataclass, with all that its flag and its keyword need."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar, dataclass_transform

from jaxcore.settings.values import Values

Group = TypeVar("Group", bound="Settings")


@dataclass(frozen=True)
class Setting:
    """All that is known of a setting besides its type."""

    default: Any  # `MISSING` if it is required
    help: str
    values: Values | None = None  # a switch has none
    flags: tuple[str, ...] = ()  # its spellings on the command line, if not `--its-name`
    metavar: str | None = None  # what stands for its value in a command's help, if `values` does not say
    is_argument: bool = False  # whether a command takes it by its place, without a flag
    python_only: bool = False
    several: bool = False  # whether the flag may be repeated
    of_several: str = ""  # a further sentence of help, where it may
    in_python: str = ""  # a further sentence for the keyword's help
    usually: str = ""  # the default in words, where its value would not explain it
    section: str = ""  # of the help, if not that of its group
    synonym_of: str = ""
    name: str = ""  # its group fills this in, with the usual `flags` and `section`

    @property
    def sentences(self) -> str:
        """The help that its flag and its keyword share."""
        return f"{self.help} {self.of_several}" if self.several and self.of_several else self.help

    @property
    def flag(self) -> str:
        """The spelling that messages use. Of --plots/--no-plots, it is the one that changes the default."""
        return self.flags[0].split("/")[-1 if self.default is True else 0]


def _field(declaration: Setting) -> Any:
    return field(default=declaration.default, metadata={"setting": declaration})


def setting(default: Any, help: str, values: Values | None = None, **more: Any) -> Any:
    """Declare a field of `Settings`. `more` are the further fields of `Setting`."""
    return _field(Setting(default, help, values, **more))


def argument(help: str, values: Values, default: Any = MISSING, **more: Any) -> Any:
    """Declare a field that a command takes by its place, without a flag."""
    return setting(default, help, values, is_argument=True, **more)


def synonym(name: str) -> Any:
    """Declare a keyword that stands for the setting `name`."""
    return setting(None, f"Another name for `{name}`.", python_only=True, synonym_of=name)


def like(group: type["Settings"], name: str, **changes: Any) -> Any:
    """Declare another group's setting again: in another place, or with `changes` such as another default."""
    return _field(replace(declared(group)[name], **changes))


def declared(group: type["Settings"]) -> Mapping[str, Setting]:
    """A group's settings by name, with those that it inherits."""
    return group._declared


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True)
class Settings:
    """A group of settings. A function takes several groups by inheriting from them all.

    Each subclass is a frozen dataclass. With `kw_only=False`, its own fields may be given by their place.
    """

    section: ClassVar[str] = ""  # where the help lists the group's settings
    _declared: ClassVar[Mapping[str, Setting]] = {}
    given: frozenset[str] = field(default=frozenset(), init=False, repr=False, compare=False)

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        for name, member in vars(cls).items():
            if isinstance(member, Field) and (declaration := member.metadata.get("setting")):
                flags = declaration.flags or (f"--{name.replace('_', '-')}",)
                section = declaration.section or vars(cls).get("section", "")
                completed = replace(declaration, name=name, flags=flags, section=section)
                member.metadata = MappingProxyType({"setting": completed})
        dataclass(cls, frozen=True, kw_only=kw_only)
        cls._declared = {
            one.name: one.metadata["setting"] for one in fields(cls) if "setting" in one.metadata
        }

    def __post_init__(self) -> None:
        for name, declaration in self._declared.items():
            check = declaration.values and declaration.values.check
            value = getattr(self, name)
            # Several values come in many forms, and are checked where they are read.
            if check and value is not None and value is not declaration.default and not declaration.several:
                check(name, value)

    @classmethod
    def of(cls: Callable[..., Group], **values: Any) -> Group:
        """Make the settings, and record that these `values` were `given`, even where they equal a default."""
        settings = cls(**values)
        object.__setattr__(settings, "given", frozenset(values))
        return settings

    def into(self, group: type[Group], **changes: Any) -> Group:
        """Make another `group` from the settings that it shares with this one, and from any `changes`.

        A setting that was left alone here gets the other group's default.
        """
        wanted = {member.name for member in fields(group) if member.init}
        shared = {
            member.name: getattr(self, member.name)
            for member in fields(self)
            if member.name in wanted
            and (member.name in self.given or getattr(self, member.name) is not member.default)
        }
        return group.of(**shared | changes)

    def values(self) -> dict[str, Any]:
        """Each declared setting's value, by name."""
        return {name: getattr(self, name) for name in self._declared}

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that were given another value than their default."""

        def is_default(name: str) -> bool:
            value = getattr(self, name)
            is_plain = isinstance(value, str | int | float | tuple)  # unlike an array, whose == gives no bool
            return is_plain and value == self._declared[name].default

        return [name for name in names if name in self.given and not is_default(name)]
