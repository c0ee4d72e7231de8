"""The methods of a study, once whatever was to be fitted on the tuning part has been."""

import logging
from dataclasses import replace

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts, sample
from jaxcore.calibration.temperature import fit_sample
from jaxcore.conformal import Method, tuned
from jaxcore.data.run import Run

log = logging.getLogger(__name__)


def settled_methods(run: Run, parts: Parts, options: Options, lead: str, quiet: bool) -> list[Method]:
    part, temperature = sample(run, parts.tuning), options.temperature
    level, source = logging.DEBUG if quiet else logging.INFO, f"from {len(parts.tuning):,} examples"
    if temperature == "fit":
        temperature, _, message, _ = fit_sample(part)
        log.log(level, "Conformal scores use T = %.4f, %s. %s", temperature, source, message)
    methods = options.methods(temperature, [lead], run.classes.titles)
    scorings = {one.scoring.score: one.scoring for one in methods}
    for name in options.tuned_scores:
        found = tuned(scorings[name], part, options.epsilon, options.seed, options.k_reg is None)
        chosen = f"λ = {found.lam:g}" + f" and k_reg = {found.k_reg}" * (name == "raps")
        log.log(level, "At ε = %s, %s uses %s, %s.", options.epsilon, found.kind.title, chosen, source)
        scorings[name] = found
    return [replace(one, scoring=scorings[one.scoring.score]) for one in methods]
