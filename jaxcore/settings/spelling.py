"""Messages are written with flags. This spells them with keywords, for those who call from Python."""

import re
from collections.abc import Mapping

from jaxcore.scores import SCORES
from jaxcore.settings.declaring import Setting
from jaxcore.settings.values import COLUMN

# A flag, and what follows it: a quoted text, or a word without the punctuation that ends it.
FLAG_AND_WORD = re.compile(
    r"(?<![\w/-])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w-])(?: (?P<word>'[^']*'|\w(?:[\w.,:/=@-]*\w)?))?"
)


def _python_value(setting: Setting, word: str, ends_clause: bool) -> str:
    """The `word` after a flag, as Python code; or "" if it is just the sentence's next word."""
    if re.fullmatch(r"[\d.,/]+", word):
        return f"({word})" if "," in word else word
    if word.startswith("'") or re.fullmatch("[A-Z]+", word):  # quoted already, or a placeholder such as FILE
        return word
    if "=" in word:
        return '{{"{}": "{}"}}'.format(*word.split("=", 1))
    is_choice = word in (*(setting.values.choices if setting.values else ()), *SCORES, "none")
    is_column = setting.values is COLUMN and ends_clause
    return f'"{word}"' if is_choice or is_column or re.search(r"[\d.:_]", word) else ""


def for_python(message: str, settings: Mapping[str, Setting]) -> str:
    """The `message`, with the keywords of these `settings` in place of their flags. Other flags stay.

    >>> from jaxcore.settings.calls import AuditSettings
    >>> from jaxcore.settings.declaring import declared
    >>> for_python("Pass --kind logits --deviation 1/255, not --help.", declared(AuditSettings))
    'Pass kind="logits", deviation=1/255, not --help.'
    """
    # A synonym comes last, so that --score is spelt score= and not scores=.
    ordered = sorted(settings.values(), key=lambda setting: bool(setting.synonym_of))
    by_flag = {flag: setting for setting in ordered for pair in setting.flags for flag in pair.split("/")}

    def as_keyword(match: re.Match[str]) -> str:
        if match["flag"] not in by_flag:
            return match[0]
        named = by_flag[match["flag"]]
        meant = settings[named.synonym_of or named.name]
        word = match["word"] or ""
        rest = message[match.end() :]
        if isinstance(meant.default, bool) or "/" in meant.flags[0]:
            value = str(not meant.flags[0].endswith(f"/{match['flag']}"))
        elif value := word and _python_value(meant, word, rest.startswith((".", ","))):
            word = ""
        comma = "," if value and not word and rest.startswith(" --") else ""
        return f"{named.name}={value}{comma} {word}".rstrip()

    return FLAG_AND_WORD.sub(as_keyword, message)
