"""What scikit-learn asks of a value that has parameters, such as a trainer or a start."""

from dataclasses import MISSING, fields
from typing import Any, Self

from demarcate.errors import DemarcateError


class Cloneable:
    """Lets `clone` and a grid search reach the fields of a dataclass, none of them an estimator.

    It stands in for scikit-learn's `BaseEstimator`, which reading a model file must not import.
    """

    def get_params(self: Any, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, sorted by name."""
        return {name: getattr(self, name) for name in sorted(x.name for x in fields(self))}

    def set_params(self, **values: Any) -> Self:
        """Change some of the constructor's arguments."""
        known = self.get_params()
        for name, value in values.items():
            if name not in known:
                raise DemarcateError(
                    f"{type(self).__name__} has no setting {name!r}. It has: {', '.join(known)}."
                )
            setattr(self, name, value)
        return self

    def __repr__(self: Any) -> str:
        defaults = {x.name: repr(x.default) for x in fields(self) if x.default is not MISSING}
        texts = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text}" for name, text in texts.items() if text != defaults.get(name))
        return f"{type(self).__name__}({', '.join(changed)})"
