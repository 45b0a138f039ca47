"""The scikit-learn contract."""

import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, RandomWeights
from demarcate.trainers import Adam

REASON = "Only the ratios of weights matter: penalties, starts and folds count rows."


# For an estimator that takes categories, some checks round X so that a column equals the label.
@pytest.mark.filterwarnings("ignore:Few rows", "ignore:No candidate", "ignore:Left out")
@parametrize_with_checks(
    [
        NetworkClassifier(),
        NetworkClassifier((8,), trainer=Adam(steps=200)),
        MixtureClassifier(),
        AutoClassifier("quick"),
    ],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": REASON},
)
def test_estimator_checks(estimator, check, monkeypatch):
    # Without this, scikit-learn skips its check of NumPy input under array API dispatch.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_grid_search_reaches_trainer_and_start(blobs):
    network = NetworkClassifier((8,), init=RandomWeights(), trainer=Adam(), random_state=0)
    grid = {"networkclassifier__trainer__steps": [1, 200], "networkclassifier__init__scale": [0.3]}
    search = GridSearchCV(make_pipeline(RobustScaler(), network), grid, cv=3).fit(*blobs)
    assert search.best_estimator_[-1].n_iter_ == 200
    assert network.trainer.steps == 1000
