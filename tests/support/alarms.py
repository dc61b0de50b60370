"""A signal that comes after a delay, as Ctrl-C would. Windows has no such timer, so a thread raises it."""

import signal
import sys
import threading

SIGNAL = signal.SIGBREAK if sys.platform == "win32" else signal.SIGALRM
_cancellations = []


def handle(handler):
    """Gives the one before."""
    return signal.signal(SIGNAL, handler)


def set_timer(delay, interval=0):
    """With a delay of 0 there are no more signals."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, delay, interval)
        return
    while _cancellations:
        _cancellations.pop().set()

    def ring(is_cancelled, wait):
        while wait and not is_cancelled.wait(wait):
            signal.raise_signal(SIGNAL)
            wait = interval

    _cancellations.append(threading.Event())
    threading.Thread(target=ring, args=[_cancellations[-1], delay], daemon=True).start()
