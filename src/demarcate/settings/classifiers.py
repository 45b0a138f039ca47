"""The settings of the three classifiers, which inherit their constructors from these classes."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

from demarcate.settings.setting import POSITIVE, setting


@dataclass(kw_only=True, eq=False, repr=False)
class CommonSettings:
    """The settings that every classifier has.

    `name` is what the command line and the studio call the kind of classifier, and `estimator` is
    the name of its class.
    """

    name: ClassVar[str]
    estimator: ClassVar[str]

    class_weight: Any = setting(
        None,
        "A weight for each class, such as a=5,b=1, or balanced so that all count the same.",
        float,
        choices=("balanced",),
        forms=("dict",),
    )
    drop_leaks: bool = setting(
        True,
        "Leave out columns that restate the label, number the rows or name subjects. Such a "
        "column, like a code for the class or a patient's number, would fake a perfect model.",
    )
    compensate: bool = setting(
        True,
        "Compensate the channels of FCS data by its spillover matrix. A sketch's axes stay as they "
        "were drawn.",
        defines_start=True,
    )
    cofactor: float | str = setting(
        "auto",
        "Put the fluorescence channels of FCS data on the scale asinh(x / cofactor), or with 0 "
        'leave them linear. "auto" is 150 if their range is 262,144, and else in proportion; '
        "for mass cytometry it is 5.",
        float,
        choices=("auto",),
        defines_start=True,
    )
    other_columns: str = setting(
        "auto",
        'Whether a fit from a sketch also uses the columns that no shape is drawn on. "auto" uses '
        "them where held-out labels show a gain, and so never without labels.",
        choices=("auto", "all", "none"),
        defines_start=True,
    )
    n_jobs: int | None = setting(
        -1,
        "The number of threads, or -1 for all cores. The result does not depend on it.",
        low=-math.inf,
        optional=True,
        option="jobs",
    )
    random_state: Any = setting(None, "One seed gives one result.", object, option=None)

    @property
    def keeps_start(self) -> bool:
        """Whether the model is given or drawn, and is then kept as it is."""
        return False


@dataclass(kw_only=True, eq=False, repr=False)
class TrainingSettings(CommonSettings):
    """The settings that a network and a mixture share."""

    init: Any = setting(
        None,
        "The start. For a network: RandomWeights (the default), Weights or a Sketch. For a "
        "mixture: KMeans (the default), Gaussians or a Sketch.",
        object,
        option=None,
        defines_start=True,
    )
    trainer: Any = setting(
        None,
        "A Trainer, or a list of them that run in turn. An empty list keeps the start as it is. "
        "By default LBFGS() for a network and EM() for a mixture.",
        object,
        option=None,
    )
    pull: float | str = setting(
        "auto",
        "Regularisation toward a sketch, as the number of labelled rows that it is worth. The "
        "sketch therefore matters less as labels are added.",
        float,
        choices=("auto",),
    )
    frozen: Any = setting(
        (),
        "Groups of parameters that training leaves alone, such as layer1 or means. A network has "
        '"weights", "biases", "layer1", "layer2" and so on; a mixture "means", "variances" and '
        '"weights".',
        str,
        forms=("list",),
        option="freeze",
    )
    restarts: int = setting(
        1,
        "Train from this many starts, and keep the one with the lowest loss.",
        low=1,
        below=10_000,
    )
    early_stopping: bool = setting(
        False,
        "Stop when the loss on some held-out rows no longer falls. The model then goes back to "
        "the step where that loss was lowest.",
    )
    validation_fraction: float = setting(
        0.2,
        "The fraction of the rows that early stopping holds out, up to 5,000.",
        low=0.001,
        below=0.51,
    )
    patience: int = setting(50, "The steps that early stopping waits for a lower loss.", low=1)
    warm_start: bool = setting(
        False,
        "Continue from the last fit, with its sizes, scaling and trainer state. The settings "
        "that defined its start, such as `hidden`, must stay as they were.",
        option=None,
    )
    scale: bool = setting(
        True,
        "Standardise the columns. Turn this off only to reproduce a published recipe.",
        defines_start=True,
    )
    arcsinh: bool = setting(
        False,
        "Apply an arcsinh transform to skewed or heavy-tailed columns. The weights or Gaussians "
        "can then be neither given nor read in the data's units.",
        defines_start=True,
    )
    relevance: bool = setting(
        False,
        "Leave out the columns that show no relation to the class. A network also gets the others "
        "scaled by the strength of that relation.",
        defines_start=True,
    )

    @property
    def keeps_start(self) -> bool:
        return self.trainer in ([], ()) and not self.generates_start

    @property
    def trains(self) -> bool:
        """Whether any training step follows the start."""
        stages = self.trainer if isinstance(self.trainer, list | tuple) else [self.trainer]
        return any(stage is None or stage.steps for stage in stages)

    @property
    def generates_start(self) -> bool:
        """Whether the start comes from the rows or from chance, and not from the user."""
        return self.init is None or hasattr(self.init, "name")


@dataclass(eq=False, repr=False)
class NetworkSettings(TrainingSettings):
    """The settings of `NetworkClassifier`."""

    name = "network"
    estimator = "NetworkClassifier"

    hidden: Any = setting(
        None,
        "The widths of the hidden layers: 32,32 by default, or none for a linear model. Given "
        "weights set the widths themselves. With a sketch, these are extra units beside those "
        "that are made from its shapes.",
        int,
        low=1,
        forms=("list", "one"),
        defines_start=True,
    )
    activation: str = setting(
        "tanh",
        "The activation function of the hidden layers.",
        choices=("tanh", "relu", "sigmoid", "silu"),
        defines_start=True,
    )
    _: KW_ONLY
    l2: float | str = setting(
        "auto",
        "Weight decay; more gives a smoother boundary. It adds l2 · ½ Σ W² to the mean loss, for "
        'the weights on scaled inputs and not the biases. "auto" is higher the fewer rows there '
        "are and the more the classes overlap.",
        float,
        choices=("auto",),
    )
    basis: str = setting(
        "linear",
        "Further inputs: bins for sharp steps, or Fourier features for fine or periodic shapes. "
        "With either, the weights can be neither given nor read in the data's units.",
        choices=("linear", "bins", "fourier"),
        defines_start=True,
    )
    frequency: float = setting(
        5.0,
        "The typical frequency of the Fourier features, in radians per standard deviation.",
        low=POSITIVE,
        defines_start=True,
    )
    dtype: Any = setting(
        "float32",
        "The precision of training. Predictions are always computed in float64.",
        choices=("float32", "float64"),
    )


@dataclass(eq=False, repr=False)
class MixtureSettings(TrainingSettings):
    """The settings of `MixtureClassifier`."""

    name = "mixture"
    estimator = "MixtureClassifier"

    components: Any = setting(
        "auto",
        'The number of Gaussians in each class, or by label, such as a=2,b=5. "auto" chooses by '
        "the Bayesian information criterion. Given Gaussians set the number themselves. With a "
        "sketch, these are extra Gaussians beside those that are made from its shapes.",
        int,
        choices=("auto",),
        forms=("one", "dict"),
        defines_start=True,
    )
    covariance: str = setting(
        "full",
        "The form of the covariance matrices. Tied Gaussians all have the same full matrix.",
        choices=("full", "diagonal", "tied"),
        defines_start=True,
    )
    _: KW_ONLY
    shared: int = setting(
        0,
        "Further Gaussians that all classes share. Each class has its own weight for them.",
        defines_start=True,
    )
    priors: Any = setting(
        "empirical",
        "How common each class is taken to be; by label, such as a=0.9,b=0.1.",
        float,
        choices=("empirical", "equal"),
        forms=("dict", "list"),
        defines_start=True,
    )
    shrinkage: float | str = setting(
        "auto",
        "Shrinks each covariance toward the pooled one, as a prior worth this many rows. That "
        'steadies Gaussians with few rows. "auto" is the number of features, and 0 gives plain '
        "maximum likelihood.",
        float,
        choices=("auto",),
    )
    variance_floor: float | None = setting(
        None,
        "The least variance, in the data's units. By default a millionth of the pooled variance.",
        float,
        low=POSITIVE,
        defines_start=True,
    )
    unlabelled_weight: float | str = setting(
        "auto",
        'The number of labelled rows that the unlabelled ones together are worth, or "all" for '
        'one each. "auto" gives them less, or nothing, where held-out labels show that they harm.',
        float,
        choices=("auto", "all"),
    )
    background: bool = setting(
        True,
        "Let unlabelled rows belong to no class. Outliers then do not widen the classes: they go "
        "to a sketch's `otherwise`, or else to a hidden class that is never predicted.",
        defines_start=True,
    )


@dataclass(eq=False, repr=False)
class AutoSettings(CommonSettings):
    """The settings of `AutoClassifier`."""

    name = "auto"
    estimator = "AutoClassifier"

    effort: str = setting(
        "normal",
        "How hard to search. It sets the number of folds, candidates and training steps.",
        choices=("quick", "normal", "thorough"),
    )
    _: KW_ONLY
    single: bool = setting(False, "Choose one small model instead of a blend of several.")
    race: bool = setting(
        True, "Drop the candidates that the first folds rule out, which saves much of the time."
    )
    max_parameters: int | None = setting(
        None,
        "The most parameters that the model may have, for a small device or a short table.",
        int,
        low=2,
        optional=True,
    )
    sketch: Any = setting(
        None,
        "A Sketch, which adds a network and a mixture that start from it. With next to "
        "no labels, only the mixture is fitted. Its locked shapes hold for every candidate.",
        object,
        option=None,
    )


#: The settings of each classifier, by the name of its class.
SETTINGS: dict[str, type[CommonSettings]] = {
    kind.estimator: kind for kind in (AutoSettings, NetworkSettings, MixtureSettings)
}


def settings_of(classifier: CommonSettings) -> Any:
    """Return a copy of a classifier's settings that is no estimator."""
    kind = SETTINGS[classifier.estimator]
    return kind(**{field.name: getattr(classifier, field.name) for field in fields(kind)})
