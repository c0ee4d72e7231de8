"""The examples of a Markdown page, and whether the output that it shows is the real one."""

import re
from decimal import Decimal
from typing import NamedTuple

CUT = "…"
NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


class Example(NamedTuple):
    language: str
    code: str
    shown: str  # the text block that comes next, if one does


def examples(page):
    found = []
    for language, body in re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE):
        if language != "text":
            found.append(Example(language, body, ""))
            continue
        assert found, f"no example prints this:\n{body}"
        assert not found[-1].shown, f"no example prints this:\n{body}"
        found[-1] = found[-1]._replace(shown=body)
    return found


def _plain(text):
    """A table's padding and rules follow the widths of its cells."""
    return " ".join(re.sub(r"-{3,}", "---", text).split())


def _spellings(number):
    """Another processor may round the other way, so the last of three or more digits may be one off."""
    value = Decimal(number)
    _, digits, exponent = value.as_tuple()
    steps = (-1, 0, 1) if exponent < 0 and len(digits) >= 3 else ()
    spellings = {number, *(f"{value + Decimal(step).scaleb(exponent):f}" for step in steps)}
    return rf"(?<![\d.])(?:{'|'.join(map(re.escape, sorted(spellings)))})(?!\.?\d)"


def _pattern(piece):
    parts = NUMBER.split(piece.strip())
    return "".join(_spellings(part) if place % 2 else re.escape(part) for place, part in enumerate(parts))


def agrees(shown, printed):
    """Whether `shown` is all of `printed`, apart from its cuts. Cuts alone show nothing."""
    first, *later = map(_pattern, _plain(shown).split(CUT))
    if later and not any([first, *later]):
        return False
    rest = "".join(f"(?>.*?{piece})" for piece in later[:-1]) + "".join(f".*{piece}" for piece in later[-1:])
    return bool(re.fullmatch(first + rest, _plain(printed)))
