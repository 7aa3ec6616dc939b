from nodeplan.operations.watch.watcher import Backoff


def test_a_few_writes_are_free_and_then_each_wait_doubles_up_to_a_limit():
    backoff = Backoff()
    waits = [backoff.note("key", 0) for _ in range(2000)]
    assert (waits[:7], waits[-1], backoff.not_before("another")) == ([0, 0, 0, 0, 2, 4, 8], 300, 0)


def test_a_failure_waits_at_once_and_a_quiet_minute_forgives():
    backoff = Backoff()
    assert backoff.note("key", 10, failed=True) == 2
    backoff.forget_quiet(70)
    assert backoff.not_before("key") == 12
    backoff.forget_quiet(73)
    assert backoff.note("key", 73) == 0
