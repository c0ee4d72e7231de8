"""Results that many trials, or many values of ε, ask for again."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_method(method: Function) -> Function:
    """Like `cached_property`, for a method with positional arguments. The results go when the object does."""

    @wraps(method)
    def cached(self: Any, *arguments: Any) -> Any:
        results = vars(self).setdefault(f"_results_of_{method.__name__}", {})
        if arguments not in results:
            results[arguments] = method(self, *arguments)
        return results[arguments]

    return cast(Function, cached)
