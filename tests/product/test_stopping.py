import signal
import time

import pytest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_that_a_library_wraps_is_still_a_stop(vtl, monkeypatch, number):
    """PyTorch's ONNX exporter does so when it is interrupted in an import."""

    def wrapping():
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt:
            raise RuntimeError from None

    monkeypatch.setattr("vtl.training.results.collect", wrapping)
    signal.signal(number, signal.default_int_handler)  # a background job starts with it ignored
    assert vtl("diff", fails="vtl: stopped").status == 130


def test_a_stop_that_lands_in_a_finaliser_is_not_lost(vtl, monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def working():
        Finalised()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("vtl.training.results.collect", working)
    assert vtl("diff", fails="stopped").err.strip() == "vtl: stopped"


def test_a_fault_of_ours_is_not_called_a_stop(vtl, monkeypatch):
    monkeypatch.setattr("vtl.training.results.collect", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        vtl("diff")
