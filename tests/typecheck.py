"""The checker of shape annotations. As for mypy, an int is a fine float."""

from collections import Counter
from functools import cache, wraps

import jaxtyping
from beartype import BeartypeConf, beartype

checked = beartype(conf=BeartypeConf(is_pep484_tower=True))
_jaxtyped, _definitions, calls = jaxtyping.jaxtyped, Counter(), Counter()
CHECKED_DEFINITIONS, CHECKED_CALLS = 5, 10


def sparingly(**settings):
    """`jaxtyped`, for a function's first `calls` in each test: the rest of a loop has the same shapes.

    Each definition of an inner function compiles a new checker, so only its first few are checked.
    """

    def decorate(function):
        if isinstance(function, type):
            return _jaxtyped(function, **settings)
        code, slow = function.__code__, cache(lambda: _jaxtyped(function, **settings))
        _definitions[code] += 1

        @wraps(function)
        def call(*arguments, **named):
            calls[code] += 1
            return (slow() if calls[code] <= CHECKED_CALLS else function)(*arguments, **named)

        return call if _definitions[code] <= CHECKED_DEFINITIONS else function

    return decorate
