from threading import Event

from labeler.services.common.repeating import repeat


def test_the_first_round_waits_for_the_delay_and_not_for_the_interval():
    at_once, delayed = Event(), Event()
    stops = [repeat(delayed.set, every=0, delay=3600, title="wait"), repeat(at_once.set, every=3600, title="begin")]
    assert at_once.wait(60)
    assert not delayed.is_set()
    for stop in stops:
        stop.set()
