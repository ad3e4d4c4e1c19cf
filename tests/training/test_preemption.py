import signal

import pytest

from mgc_jax.errors import Terminated
from mgc_jax.training.preemption import defer_stop_signals


@pytest.mark.parametrize(
    ("signal_number", "error_type"),
    [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, Terminated)],
)
def test_stop_signal_is_deferred(signal_number, error_type):
    with defer_stop_signals() as signals:
        assert signals.gather_stop_error() is None
        signal.raise_signal(signal_number)
        assert type(signals.gather_stop_error()) is error_type


def test_second_sigint_is_not_deferred():
    with defer_stop_signals():
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_previous_handler_is_restored():
    previous_handler = signal.getsignal(signal.SIGTERM)
    with defer_stop_signals():
        pass
    assert signal.getsignal(signal.SIGTERM) is previous_handler
