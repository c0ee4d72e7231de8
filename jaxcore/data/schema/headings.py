"""What the heading of a column, or the name of an array, says that it holds."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from jaxcore.columns import folded
from jaxcore.errors import InputError, first_few

# In order of preference. Kaggle calls ImageNet's true labels a PredictionString.
PLAIN_LABELS = ("label", "labels", "truelabel", "trueclass", "groundtruth", "truth", "ytrue", "target")
LABEL_HEADINGS = (
    *PLAIN_LABELS,
    *("targets", "wnid", "synset", "class", "classid", "classindex", "classname", "labelid", "labelname"),
    *("category", "actual", "y", "predictionstring", "truelabels", "actuallabel", "actualclass", "true"),
    *("gt", "gtlabel", "ytest", "yval", "obs", "diagnosis"),
)
# These claim to be the truth, so they must agree with whichever column is taken.
TRUTHS = {*PLAIN_LABELS, "truelabels", "actual", "actuallabel", "actualclass", "true", "gt", "gtlabel", "obs"}
NAME_HEADINGS = (
    *("file", "files", "filename", "filenames", "path", "paths", "filepath", "imagepath", "image", "images"),
    *("imagename", "imageid", "img", "name", "names", "id", "ids", "sampleid", "index"),
)
# "y" and "true" are more often labels than headings.
KNOWN_HEADINGS = {*LABEL_HEADINGS, *NAME_HEADINGS, "classes", "classnames"} - {"y", "true"}
NO_NAMES = "none"
# What people, pandas, R and readr call the row numbers that they add.
ROW_NUMBERS = re.compile(r"|#|Unnamed: \d+(\.\d+)?|__index_level_0__|\.\.\.1")
ANSWER_WORDS = re.compile(
    r"\b(y?pred(s|ict(ed|ions?)?)?(label|class)?|(is)?correct|confidence|argmax|top 1|y ?hat|guess(ed)?)\b"
)
_WORD = r"(y_?)?(pred[a-z]*[_ .])?(prob(s|as?|abilit(y|ies))?|softmax|logits?|scores?|outputs?|p|pred)"
_GAP = r"[_ :.(\[-]+"
# prob_cat, Prob(cat), .pred_cat, logit7; cat_score; and prob alone.
OUTPUT_HEADINGS = (
    re.compile(rf"(?is)\.?{_WORD}(?:{_GAP}|(?=\d))(?P<name>.+?)"),
    re.compile(rf"(?is)(?P<name>.+?){_GAP}{_WORD}\)?"),
    re.compile(rf"(?i){_WORD}(?P<name>)"),
)


def plain(title: str) -> str:
    """A heading's letters and digits in lower case, as in "truelabel" for "True Label"."""
    return re.sub(r"[\W_]", "", folded(title))


def words_of(text: str) -> list[str]:
    """A heading's or a value's whole words, in lower case.

    >>> words_of("StudyInstanceUID"), words_of("is_train2")
    (['study', 'instance', 'uid'], ['is', 'train', '2'])
    """
    return re.findall(r"[^\W\d_]+|\d+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))


def is_known(title: str, named: Iterable[str]) -> bool:
    """Whether this is a usual heading of labels or names, or one that the user `named`."""
    return plain(title) in KNOWN_HEADINGS or plain(title) in map(plain, named)


def is_answer(title: str) -> bool:
    """Whether this heads the model's answer, which is neither an output nor the truth.

    >>> is_answer("predictedLabel"), is_answer("prednisone")
    (True, False)
    """
    return bool(ANSWER_WORDS.search(" ".join(words_of(title))))


def find_column(titles: Sequence[str], usual: Sequence[str]) -> int | None:
    """The place of the column with one of the `usual` headings, of which the earlier are preferred."""
    plain_titles = [plain(title) for title in titles]
    return next((plain_titles.index(heading) for heading in usual if heading in plain_titles), None)


def kind_named(title: str) -> str:
    """The kind of outputs that a heading names: "probabilities", "logits", or else "auto"."""
    kinds = {"logits": "logit", "probabilities": r"(?<!log)(?<!log.)(prob|softmax)"}
    return next((kind for kind, word in kinds.items() if re.search(word, title.lower())), "auto")


def output_families(titles: Sequence[str]) -> dict[str, dict[int, str]]:
    """The headings that call their columns outputs, by their pattern, with each one's place and class.

    >>> output_families(["file", "prob_cat", "prob_dog"])
    {'prob_*': {1: 'cat', 2: 'dog'}}
    """
    families: dict[str, dict[int, str]] = {}
    for column, title in enumerate(titles):
        if match := next(filter(None, (form.fullmatch(title) for form in OUTPUT_HEADINGS)), None):
            start, end = match.span("name")
            end -= title[:start].endswith(("(", "[")) and title.endswith((")", "]"))
            pattern = f"{title[:start]}*{title[end:]}" if match["name"] else title
            families.setdefault(pattern, {})[column] = title[start:end]
    return families


def columns_called(titles: Sequence[str], name: str, by_number: bool = True) -> list[int]:
    """The columns that a heading, a pattern, a range FIRST:LAST or, `by_number`, a position means."""
    for same in (str.__eq__, fnmatchcase, lambda title, text: fnmatchcase(folded(title), folded(text))):
        if columns := [column for column, title in enumerate(titles) if same(title, name)]:
            return columns
    if by_number and name.isdecimal() and 1 <= int(name) <= len(titles):
        return [int(name) - 1]
    ends = [columns_called(titles, end.strip()) for end in name.split(":", 1)] if ":" in name else []
    return list(range(ends[0][0], ends[1][0] + 1)) if ends and all(ends) else []


def flagged(origin: object, titles: list[str], flag: str, value: str, several: bool = False) -> list[int]:
    """The columns that a flag's `value` names, or a refusal. With `several`, commas may part the names."""
    names = value.split(",") if several and not columns_called(titles, value) else [value]
    matches = [columns_called(titles, name.strip()) for name in names]
    if not all(matches) or (len(matches[0]) > 1 and not several):
        fault = f"more than one {value!r}" if all(matches) else f"no {names[matches.index([])].strip()!r}"
        raise InputError(f"{origin} has {fault} for {flag}. It has {first_few(titles, 12)}.")
    return list(dict.fromkeys(column for columns in matches for column in columns))


def check_one_truth(
    origin: object, label: str, labels: Sequence[str], others: Iterable[tuple[str, Sequence[str]]]
) -> None:
    """Refuse if one of the `others` is headed as the truth too, and disagrees with the column `label`."""
    for title, cells in others:
        if plain(title) in TRUTHS:
            pairs = set(zip(labels, cells, strict=False))
            if not len(pairs) == len(set(labels)) == len(set(cells)):
                raise InputError(
                    f"{origin}: {label!r} and {title!r} differ, and either may be the true label. "
                    "Pass --label-column with the one that is."
                )
