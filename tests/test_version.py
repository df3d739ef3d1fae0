import pickle

import pytest
from sklearn.naive_bayes import GaussianNB
from toy_classifiers import blobs

import skbiascorr
from skbiascorr import BiasCorrectedQuantifier, MaxDeterminantSelector, _version

X, Y = blobs([30, 30], seed=0)
QUANTIFIER = BiasCorrectedQuantifier(GaussianNB()).fit(X, Y)
SAVED = [
    QUANTIFIER,
    BiasCorrectedQuantifier(GaussianNB()),
    MaxDeterminantSelector([GaussianNB()]).fit(X, Y),
    QUANTIFIER.error_model_,
    QUANTIFIER.quantify(X),
]


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: type(saved).__name__)
def test_a_pickle_from_another_version_says_so(saved, monkeypatch):
    assert vars(pickle.loads(pickle.dumps(saved))).keys() == vars(saved).keys()
    with monkeypatch.context() as patch:
        patch.setattr(_version, "__version__", "9.9")
        data = pickle.dumps(saved)
    with pytest.warns(UserWarning, match=f"9.9, and this is {skbiascorr.__version__}") as caught:
        pickle.loads(data)
    assert any(f"This {type(saved).__name__} was" in str(each.message) for each in caught)
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_quantifier", "BiasCorrectedQuantifier"),
        ("_selector", "MaxDeterminantSelector"),
        ("_error_model", "ErrorModel"),
        ("_quantification", "Quantification"),
    ],
)
def test_a_pickle_from_the_first_version_says_so(module, name):
    # Such a pickle begins by naming its class.
    with pytest.raises(ImportError, match=rf"{name} was pickled by skbiascorr version 0\.1"):
        pickle.loads(f"cskbiascorr.{module}\n{name}\n.".encode())
