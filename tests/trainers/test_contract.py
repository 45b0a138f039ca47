"""Every model × loss × trainer: a legal one lowers its loss, and an illegal one says why."""

import numpy as np
import pytest
from sklearn.base import clone

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier
from demarcate.datasets import hard2d, sample
from demarcate.models import losses
from demarcate.trainers import LBFGS, Adam, available, parse_trainer

MODELS = {
    "network": NetworkClassifier((6,), random_state=0),
    "mixture": MixtureClassifier(2, "diagonal", random_state=0),
}
DATA = {"two classes": hard2d(300), "three classes": sample("iris")}


def objection(model, loss, trainer):
    """Return words of the reason why the combination makes no sense, if it does not."""
    if trainer == "em" and loss != "likelihood":
        return "EM maximises the likelihood"
    if model == "network" and loss == "likelihood":
        return "only a mixture has"
    if loss == "error_rate" and trainer != "annealing":
        return "error_rate has none"
    return None


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("trainer", available())
@pytest.mark.parametrize("loss", losses.NAMES)
@pytest.mark.parametrize("model", MODELS)
def test_combination(model, loss, trainer, data):
    stage = available()[trainer](steps=40, loss=loss)
    classifier = clone(MODELS[model]).set_params(trainer=stage)
    if reason := objection(model, loss, trainer):
        with pytest.raises(DemarcateError, match=reason):
            classifier.fit(*DATA[data])
        return
    classifier.fit(*DATA[data])
    assert classifier.history_["loss"][-1] < classifier.initial_loss_
    assert len(classifier.history_["loss"]) == classifier.n_iter_ <= 40


@pytest.mark.parametrize("kind", available().values())
def test_spec_round_trips(kind):
    trainer = kind(steps=7, loss="mce", final_slope=2.5, frozen=("means", "weights"))
    assert parse_trainer(trainer.spec()).get_params() == trainer.get_params()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("newton", "Choose from: .*adam"),
        ("adam:speed=3", "no setting 'speed'"),
        ("adam:steps=many", "steps must be a whole number"),
        ("adam:learning_rate=0", "above 0"),
        ("adam:learning_rate=nan", "above 0"),
        ("adam:bias_correction=perhaps", "true or false"),
        ("lbfgs:loss=hinge", "must be .cross_entropy"),
    ],
)
def test_bad_spec(spec, message):
    with pytest.raises(DemarcateError, match=message):
        parse_trainer(spec)


def test_a_bad_last_stage_is_refused_before_the_first_runs():
    steps = NetworkClassifier(trainer=[Adam(), LBFGS(frozen=["means"])]).iter_fit(*hard2d(50))
    with pytest.raises(DemarcateError, match="Cannot freeze 'means'"):
        next(steps)


def test_a_sharpening_slope_brings_mce_close_to_the_error_rate():
    X, y = hard2d(1000)
    gaps = []
    for final_slope in (None, 30):
        stage = Adam(steps=100, loss="mce", slope=0.3, final_slope=final_slope)
        model = MixtureClassifier(4, trainer=stage, shrinkage=0, random_state=0).fit(X, y)
        assert model.n_iter_ == 100
        gaps.append(abs(model.history_["loss"][-1] - np.mean(model.predict(X) != y)))
    assert gaps[1] < min(gaps[0] / 3, 0.005)
