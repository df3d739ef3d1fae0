import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from simulated_items import classify
from threadpoolctl import threadpool_info, threadpool_limits

from skbiascorr import ErrorModel
from skbiascorr._statistics.threads import map_in_threads


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    if not blas_threads():
        pytest.skip("This BLAS has no limit on its threads.")
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with threadpool_limits(2):
        yield


def test_parts_run_at_once_and_come_back_in_order():
    both = threading.Barrier(2, timeout=30)

    def meet(part):
        both.wait()
        return part, blas_threads()

    assert map_in_threads(meet, range(8)) == [(part, {1}) for part in range(8)]
    assert blas_threads() == {2}


def test_a_limit_on_blas_keeps_the_work_on_this_thread():
    with threadpool_limits(1):
        assert set(map_in_threads(lambda _: threading.get_ident(), range(99))) == {
            threading.get_ident()
        }


@pytest.mark.parametrize("on_this_thread", [True, False])
def test_an_error_on_any_thread_is_raised_and_restores_the_limit(on_this_thread):
    both, this = threading.Barrier(2, timeout=30), threading.get_ident()

    def fail(part):
        if part < 2:
            both.wait()
            if (threading.get_ident() == this) == on_this_thread:
                raise KeyError(part)

    with pytest.raises(KeyError):
        map_in_threads(fail, range(8))
    assert blas_threads() == {2}


def test_passes_within_passes_from_several_callers_restore_the_limit():
    def nested(_):
        return map_in_threads(lambda a: sum(map_in_threads(lambda b: a * b, range(5))), range(6))

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(nested, range(40))) == [[0, 10, 20, 30, 40, 50]] * 40
    assert blas_threads() == {2}


def test_the_number_of_threads_changes_no_digit():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=120_000)
    probabilities = classify(rng, classes)

    def sizes():
        model = ErrorModel.from_probabilities(classes, probabilities)
        return model.quantify(probabilities[:110_000]).class_sizes

    on_two = sizes()
    with threadpool_limits(1):
        assert_array_equal(sizes(), on_two)
