import pytest

from orchestrator.progress import Progress


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def test_the_time_left_ignores_the_start_up_and_the_first_tiny_fits():
    clock = Clock()
    progress = Progress(102, 0, 10_002, clock)
    clock.now += 600  # waiting for a node
    for _ in range(2):
        clock.now += 1
        progress.advance(1, False, seconds=1)
    assert str(progress) == "2 of 102 fits"
    for _ in range(10):
        clock.now += 20
        progress.advance(100, False, seconds=20)
    assert progress.seconds_left == pytest.approx(90 * 20, rel=0.02)
    before = progress.seconds_left
    clock.now += 15
    assert progress.seconds_left == pytest.approx(before - 15)
    clock.now += 10_000
    assert progress.seconds_left > 0


def test_a_long_study_gets_an_estimate_after_minutes():
    clock = Clock()
    progress = Progress(1000, 0, 1000, clock)
    clock.now += 360
    progress.advance(1, True, seconds=360)
    assert str(progress) == "1 of 1,000 fits, 1 failed, about 4 days left"


def test_a_log_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    clock = Clock()
    with Progress(10, 4, 6, clock) as progress:
        for _ in range(40):
            clock.now += 1
            progress.show()
    assert [line[9:] for line in capsys.readouterr().err.splitlines()] == ["4 of 10 fits"] * 2
