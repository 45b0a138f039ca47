"""Adam."""

from dataclasses import dataclass

from demarcate.kernels.descent import ADAM
from demarcate.settings.setting import POSITIVE, setting
from demarcate.trainers.first_order import FirstOrderTrainer


@dataclass(kw_only=True, eq=False, repr=False)
class Adam(FirstOrderTrainer):
    """Scale each parameter's step by a running RMS of its gradient g (Kingma and Ba, 2015).

    m ← β₁ m + (1 − β₁) g,  v ← β₂ v + (1 − β₂) g²,  θ ← θ − rate · m̂ / (√v̂ + ε)

    Parameters
    ----------
    beta1, beta2, epsilon : float
    bias_correction : bool
        Whether m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ), or just m and v.

    The other settings are those of `FirstOrderTrainer` and `Trainer`.

    Examples
    --------
    >>> Adam(steps=500, bias_correction=False).spec()
    'adam:steps=500,bias_correction=false'
    """

    name = "adam"

    learning_rate: float = setting(0.01, "Size of a step", low=POSITIVE)
    beta1: float = setting(0.9, "Decay rate of the gradient's mean", below=1)
    beta2: float = setting(0.999, "Decay rate of the squared gradient's mean", below=1)
    epsilon: float = setting(1e-8, "Added to the root, to avoid dividing by 0", low=POSITIVE)
    bias_correction: bool = setting(True, "Correct the averages for their start at 0")

    def _rule(self) -> dict[str, float]:
        rates = {"beta1": self.beta1, "beta2": self.beta2, "epsilon": self.epsilon}
        return {"method": ADAM, "corrects_bias": self.bias_correction, **rates}
