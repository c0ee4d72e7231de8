"""What the heading of a column, or the name of an array, says that it holds."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from jaxcore.columns import folded
from jaxcore.errors import InputError, first_few

# In order of preference. Kaggle calls ImageNet's true labels a PredictionString.
PLAIN_LABELS = ("label", "labels", "truelabel", "trueclass", "groundtruth", "truth", "ytrue", "target")
LABEL_HEADERS = (
    *PLAIN_LABELS,
    *("targets", "wnid", "synset", "class", "classid", "classindex", "classname", "labelid", "labelname"),
    *("category", "actual", "y", "predictionstring", "truelabels", "actuallabel", "actualclass", "true"),
    *("gt", "gtlabel", "ytest", "yval", "obs", "diagnosis"),
)
# These claim to be the truth, so they must agree with whichever column is taken.
TRUTHS = {*PLAIN_LABELS, "truelabels", "actual", "actuallabel", "actualclass", "true", "gt", "gtlabel", "obs"}
NAME_HEADERS = (
    *("file", "files", "filename", "filenames", "path", "paths", "filepath", "imagepath", "image", "images"),
    *("imagename", "imageid", "img", "name", "names", "id", "ids", "sampleid", "index"),
)
# "y" and "true" are more often labels than headings.
KNOWN_HEADINGS = {*LABEL_HEADERS, *NAME_HEADERS, "classes", "classnames"} - {"y", "true"}
NO_NAMES = "none"
# What people, pandas, R and readr call the row numbers that they add.
ROW_NUMBERS = re.compile(r"|#|Unnamed: \d+(\.\d+)?|__index_level_0__|\.\.\.1")
# The model's answer, which is neither an output nor the truth.
ANSWER = re.compile(r"(?i)pred|correct|confidence|argmax|top.?1|y.?hat|guess")
_WORD = r"(y_?)?(pred[a-z]*[_ .])?(prob(s|as?|abilit(y|ies))?|softmax|logits?|scores?|outputs?|p|pred)"
_GAP = r"[_ :.(\[-]+"
# prob_cat, Prob(cat), .pred_cat, logit7; cat_score; and prob alone.
OUTPUT_HEADINGS = (
    re.compile(rf"(?is)\.?{_WORD}(?:{_GAP}|(?=\d))(?P<name>.+?)"),
    re.compile(rf"(?is)(?P<name>.+?){_GAP}{_WORD}\)?"),
    re.compile(rf"(?i){_WORD}(?P<name>)"),
)


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", folded(text))


def words_of(text: str) -> list[str]:
    """A heading's or a value's whole words, in lower case.

    >>> words_of("StudyInstanceUID"), words_of("is_train2")
    (['study', 'instance', 'uid'], ['is', 'train', '2'])
    """
    return re.findall(r"[^\W\d_]+|\d+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))


def find_column(titles: Sequence[str], headers: Sequence[str]) -> int | None:
    names = [heading(title) for title in titles]
    return next((names.index(header) for header in headers if header in names), None)


def kind_named(title: str) -> str:
    """ "probabilities" for val_probs, "logits" for logit_3, and otherwise "auto"."""
    kinds = {"logits": "logit", "probabilities": r"(?<!log)(?<!log.)(prob|softmax)"}
    return next((kind for kind, word in kinds.items() if re.search(word, title.lower())), "auto")


def families(titles: dict[int, str]) -> dict[str, dict[int, str]]:
    """Headings that call their columns outputs: from a pattern such as prob_* to each column's class."""
    found: dict[str, dict[int, str]] = {}
    for column, title in titles.items():
        if match := next(filter(None, (form.fullmatch(title) for form in OUTPUT_HEADINGS)), None):
            start, end = match.span("name")
            end -= title[:start].endswith(("(", "[")) and title.endswith((")", "]"))
            pattern = f"{title[:start]}*{title[end:]}" if match["name"] else title
            found.setdefault(pattern, {})[column] = title[start:end]
    return found


def places(titles: Sequence[str], wanted: str, by_number: bool = True) -> list[int]:
    """The columns that a heading, a pattern or a range FIRST:LAST means; or `by_number`, a position from 1."""
    for same in (str.__eq__, fnmatchcase, lambda title, text: fnmatchcase(folded(title), folded(text))):
        if found := [column for column, title in enumerate(titles) if same(title, wanted)]:
            return found
    if by_number and wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return [int(wanted) - 1]
    ends = [places(titles, end.strip()) for end in wanted.split(":", 1)] if ":" in wanted else []
    return list(range(ends[0][0], ends[1][0] + 1)) if ends and all(ends) else []


def flagged(origin: object, titles: list[str], flag: str, wanted: str, several: bool = False) -> list[int]:
    """The columns that the user named; with `several`, commas may part the names."""
    parts = wanted.split(",") if several and not places(titles, wanted) else [wanted]
    found = [places(titles, part.strip()) for part in parts]
    if not all(found) or (len(found[0]) > 1 and not several):
        fault = f"no {parts[found.index([])].strip()!r}" if not all(found) else f"more than one {wanted!r}"
        raise InputError(f"{origin} has {fault} for {flag}. It has {first_few(titles, 12)}.")
    return list(dict.fromkeys(column for columns in found for column in columns))


def label_column(origin: object, titles: Sequence[str], cells: Sequence[Sequence[str]]) -> int | None:
    """The column headed as the label. `cells` are some of each column's, to tell if two such agree."""
    label = find_column(titles, LABEL_HEADERS)
    for other, title in enumerate(titles):
        if label is not None and heading(title) in TRUTHS and other != label:
            pairs = set(zip(cells[label], cells[other], strict=False))
            if not len(pairs) == len(set(cells[label])) == len(set(cells[other])):
                raise InputError(
                    f"{origin}: {titles[label]!r} and {title!r} differ, and either may be the true label. "
                    "Pass --label-column with the one that is."
                )
    return label


def as_meta(cells: Sequence[str]) -> list[str]:
    """pandas writes patient 17 as 17.0 once its column has a gap; the patient is the same."""
    return [re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in cells]
