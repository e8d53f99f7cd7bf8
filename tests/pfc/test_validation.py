import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_recall_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from howsaid import pfc_scores
from howsaid.pfc import held_out, projection
from howsaid.pfc.binning import Binning
from howsaid.pfc.classifier import compute_macro_f1, count_held_out_outcomes
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.resampling import assign_speaker_groups
from tests.pfc.reference import create_balanced_design


def compute_reference_f1(values, labels, groups):
    is_finite = np.isfinite(values).all(axis=1)
    values, labels, groups = values[is_finite], labels[is_finite], groups[is_finite]
    class_scores = []
    for label in np.unique(labels):
        true_labels, predicted = labels == label, np.zeros(len(labels), bool)
        for group in np.unique(groups):
            is_test = groups == group
            model = make_pipeline(StandardScaler(), LogisticRegression())
            logits = model.fit(values[~is_test], true_labels[~is_test]).decision_function(values)
            precision, recall, cuts = precision_recall_curve(
                true_labels[~is_test], logits[~is_test]
            )
            curve = (2 * precision * recall / (precision + recall + 1e-300))[:-1]
            best = np.flatnonzero(curve > curve.max() - 1e-12)[-1]
            cut = (cuts[best] + cuts[best - 1]) / 2 if best else -np.inf
            predicted[is_test] = logits[is_test] > cut - 1e-9
        class_scores.append(f1_score(true_labels, predicted))
    return np.mean(class_scores)


def compute_actual_f1(columns, design):
    groups = assign_speaker_groups(design.speaker)
    return compute_macro_f1(
        count_held_out_outcomes(FeatureSet.from_columns(columns), design.prosody.codes, groups)
    )


@pytest.mark.parametrize("class_count", [2, 3])
def test_f1_equals_scikit_learn(class_count):
    design, generator = (
        create_balanced_design(speaker_count=9, class_count=class_count),
        np.random.default_rng(class_count),
    )
    labels = design.prosody.codes

    def draw_noise(length=1):
        return generator.normal(size=(len(labels), length))

    signal = labels[:, None] ** 2
    columns = {
        "rising": signal + draw_noise(),
        "falling": -1e9 * (signal + draw_noise()),
        "tied": (signal + draw_noise()).round(),
        "noise": draw_noise(),
        "incomplete": np.where(draw_noise() > 1, np.nan, signal + draw_noise()),
        "constant": np.ones_like(signal),
        "vector": signal + 2 * draw_noise(4),
        "incomplete vector": np.where(draw_noise(3) > 1.5, np.nan, signal + draw_noise(3)),
    }
    groups = assign_speaker_groups(design.speaker)
    expected = [compute_reference_f1(values, labels, groups) for values in columns.values()]
    np.testing.assert_allclose(compute_actual_f1(columns, design), expected)


def test_f1_is_one_for_separable_classes_and_nan_without_values():
    design = create_balanced_design()
    separated = design.prosody.codes + np.linspace(0, 0.1, 48)
    actual = compute_actual_f1(
        {
            "separated": separated,
            "none": separated * np.nan,
            "missing vector": np.full((48, 2), np.nan),
        },
        design,
    )
    np.testing.assert_array_equal(actual, [1, np.nan, np.nan])


def evaluate_array(values, design):
    features = FeatureSet([f"x{index}" for index in range(values.shape[1])], values, [])
    outcomes = count_held_out_outcomes(
        features, design.prosody.codes, assign_speaker_groups(design.speaker)
    )
    return held_out.evaluate_top_features(features, design, outcomes, Binning())


def test_held_out_speakers_are_excluded_from_selection_and_scaling():
    design, values = (
        create_balanced_design(speaker_count=12),
        np.random.default_rng(0).normal(size=(72, 1500)),
    )
    labels, groups = design.prosody.codes, assign_speaker_groups(design.speaker)
    predicted, best_names = np.empty_like(labels), []
    for is_test in groups == np.arange(4)[:, None]:
        top = pfc_scores(values[~is_test], labels[~is_test]).nlargest(14).index
        model = make_pipeline(StandardScaler(), KNeighborsClassifier(5))
        model.fit(values[~is_test][:, top], labels[~is_test])
        predicted[is_test] = model.predict(values[is_test][:, top])
        best_names.append(f"x{top[0]}")
    actual = evaluate_array(values, design)
    assert actual["leaders"] == best_names
    assert len(set(best_names)) > 1
    assert actual["uar"]["top"]["prosody"] == pytest.approx(
        balanced_accuracy_score(labels, predicted)
    )


def test_top_features_separate_prosody_while_all_features_separate_content():
    design, generator = create_balanced_design(speaker_count=12), np.random.default_rng(0)
    values = generator.normal(size=(72, 500))
    values[:, :14] += 2 * design.prosody.codes[:, None]
    values[:, 14:] += generator.normal(size=(3, 486))[design.content.codes]
    uar = evaluate_array(values, design)["uar"]
    assert uar["top"]["prosody"] > 0.95 > uar["all"]["prosody"]
    assert uar["all"]["content"] > 0.95
    assert uar["top"]["content"] < 0.6


def test_joint_space_is_scaled_on_fit_rows_with_equal_feature_weights():
    generator = np.random.default_rng(0)
    features = FeatureSet.from_columns(
        {"s": 1e12 * generator.random(50), "v": generator.random((50, 9))}
    )
    fitted = projection.build_joint_space(features, np.arange(50) < 30)[:30]
    np.testing.assert_allclose(fitted.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose([fitted[:, 0].var(), fitted[:, 1:].var(axis=0).sum()], 1, rtol=1e-5)


@pytest.mark.parametrize("values", [[1, 1, 1, 1], [0, 0, 1, np.nan], [1, 2, 3]])
def test_tsne_returns_finite_coordinates_for_few_and_tied_points(values):
    coordinates = projection.compute_tsne(FeatureSet.from_columns({"x": np.array(values, float)}))
    assert coordinates.shape == (len(values), 2)
    assert np.isfinite(coordinates).all()
