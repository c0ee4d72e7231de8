"""Files that are never opened, and the line that turns each into one that is."""

from pathlib import Path

from jaxcore.errors import InputError

_TORCH = (
    "can run code when it is loaded. If you trust it, convert it in Python: import numpy, torch; "
    "d = torch.load({name!r}, 'cpu'); d = d if isinstance(d, dict) else dict(logits=d); "
    "numpy.savez({stem!r}, **{{k: v.detach().double() if torch.is_tensor(v) else v for k, v in d.items()}})"
)
_PICKLE = (
    "can run code when it is loaded. If you trust it, convert it in Python: import joblib, numpy; "
    "d = joblib.load({name!r}); d.to_csv({stem!r} + '.csv') if hasattr(d, 'to_csv') else "
    "numpy.savez({stem!r}, **(d if isinstance(d, dict) else dict(outputs=d)))"
)
_PANDAS = "is not read. Convert it in Python: import pandas; pandas.%s.to_csv({stem!r} + '.csv', index=False)"
EVERY_CLASS = "A set is made from the output of every class, so save them all: a column for each."
FOREIGN = {
    **dict.fromkeys((".pt", ".pth"), _TORCH),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), _PICKLE),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a workbook. Save its sheet as CSV UTF-8."),
    ".feather": _PANDAS % "read_feather({name!r})",
    ".arrow": "is not read alone. If save_to_disk wrote it, give its folder. Save other tables as Parquet.",
    **dict.fromkeys((".rds", ".rdata", ".rda"), "is R's own format. Save the table with write.csv."),
    ".json": _PANDAS % "read_json({name!r})",
    ".jsonl": _PANDAS % "read_json({name!r}, lines=True)",
    ".mat": "is MATLAB's own format. Save the table with writetable, as CSV.",
}


def refuse_foreign(path: Path, outputs: bool) -> None:
    """Refuse a file of a format that is not read, and say how to convert it. It may be one of `outputs`."""
    if advice := FOREIGN.get(path.suffix.lower()):
        # Predictions in JSON usually hold the top classes alone, which no conversion would mend.
        first = f"{EVERY_CLASS} " if outputs and path.suffix.lower() in (".json", ".jsonl") else ""
        raise InputError(f"{first}{path} " + advice.format(name=str(path), stem=str(path.with_suffix(""))))
