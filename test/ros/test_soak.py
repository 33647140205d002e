from soak import growth, miscounts, soak


def test_a_short_soak_accounts_for_every_frame(model_path):
    figures = soak(str(model_path), frames=180, restarts=2)
    assert (figures["sent"], figures["bad"]) == (180, 9)
    assert miscounts(figures) == []


def test_the_soak_notices_growth():
    flat = [{"memory_mb": 300.0, "latency_ms": 10.0}] * 11
    rising = [{"memory_mb": 300.0 + 3 * life, "latency_ms": 10.0 + life} for life in range(11)]
    assert growth(flat) == []
    assert growth(rising) == ["memory grew", "latency grew"]
