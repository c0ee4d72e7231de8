"""When new data is not like the calibration data: noticing it without labels, and repairing the sets."""

from jaxcore.data.images.corruptions import corrupt
from jaxcore.shift.adaptive import AdaptiveEpsilon
from jaxcore.shift.exchangeability import Exchangeability, exchangeability_test
from jaxcore.shift.monitor import Monitor
from jaxcore.shift.weighted import weighted_p_values

__all__ = [
    "AdaptiveEpsilon",
    "Exchangeability",
    "Monitor",
    "corrupt",
    "exchangeability_test",
    "weighted_p_values",
]
