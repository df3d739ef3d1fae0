"""Check the options of a model and of a target, against each other and the test set."""

from numbers import Real

import numpy as np

from .._inputs.checks import check_option
from .._inputs.labels import show
from .._statistics.methods.correct import Settings
from .._statistics.samples import LabelledSample
from .output_encoder import OutputEncoder

_METHODS = ("auto", "misclassification", "ratio_to_tp", "reclassification", "probabilistic")


def resolve_settings(
    method: str, test_set: str, shrinkage: float | str, has_probabilities: bool
) -> Settings:
    """Check the settings, and name the method that "auto" stands for."""
    check_option(method, "method", _METHODS)
    check_option(test_set, "test_set", ("separate", "from_target"))
    if shrinkage != "auto" and not (isinstance(shrinkage, Real) and 0 <= shrinkage <= 1):
        raise ValueError(f'shrinkage must be "auto" or a number from 0 to 1, not {shrinkage!r}.')
    if method == "probabilistic" and not has_probabilities:
        raise ValueError(
            'method="probabilistic" needs probabilities: use ErrorModel.from_probabilities, or a '
            "classifier with predict_proba or decision_function."
        )
    automatic = method == "auto"
    if automatic and test_set == "from_target":
        method = "reclassification"
    elif automatic:
        method = "probabilistic" if has_probabilities else "misclassification"
    return Settings(method, test_set == "from_target", shrinkage, automatic)


def check_rows_suit_method(sample: LabelledSample, settings: Settings) -> None:
    """Rates can be turned the other way round only if each row has a real number of items."""
    assert sample.stated is not None
    sizes, by_output, is_guess = sample.stated
    if by_output != (settings.method == "reclassification") and (np.isinf(sizes) | is_guess).any():
        fitting = "reclassification" if by_output else "misclassification"
        raise ValueError(
            f"{settings.method} needs the rates the other way round, and test sizes of 0 or inf do "
            f'not say how common each row is. Pass method="{fitting}".'
        )


def check_suits_test_set(
    settings: Settings, encoder: OutputEncoder, sample: LabelledSample
) -> None:
    classes, outputs = encoder.classes, encoder.outputs
    if settings.shrinkage != 0 and len(outputs) > len(classes):
        raise ValueError(
            f"shrinkage blends in the raw counts, so every output must be a class, and "
            f"{show(outputs[len(classes) :].tolist())} is not. Set shrinkage=0."
        )
    if settings.method == "ratio_to_tp" and not (hits := sample.confusion.diagonal()).all():
        raise ValueError(
            f"Ratio-to-TP divides by true positives, and {show(classes[hits == 0].tolist())} "
            'has none. Use method="misclassification".'
        )


def check_is_no_guess(encoder: OutputEncoder, sample: LabelledSample) -> None:
    if (stated := sample.stated) is not None and stated.is_guess.any():
        kinds = encoder.outputs if stated.by_output else encoder.classes
        raise ValueError(
            f"The rates of {show(kinds[stated.is_guess].tolist())} are a guess (a test size of "
            "0), which serves plan_labels only. To quantify, give the number of items behind "
            "them, or inf if they are known exactly."
        )
