"""The data of Validity's table of subgroups."""

import numpy as np

from jaxcore.analysis.details import class_intervals
from jaxcore.analysis.study import Study
from jaxcore.analysis.subgroups import ALL_CLASSES
from jaxcore.export.page import Shards


def subgroup_shards(study: Study) -> Shards:
    """Which subgroups there are, and then their figures under each method."""
    for name, trial in study.trials.items():
        if not (found := trial.subgroups):
            return
        if trial is study.lead:
            named = {"column": found.column, "value": found.value, "label": found.label - ALL_CLASSES}
            yield "subgroups", named | {"tested": found.tested, "intervals": class_intervals(found.tested)}
        figures = {
            "covered": np.rint(found.covered).astype(int),
            "weighed": found.covered if study.options.unit else None,
            "readings": found.readings,
            "order": np.array([found.order(step) for step in range(len(study.epsilons))]),
        }
        yield f"subgroups-{name}", figures
