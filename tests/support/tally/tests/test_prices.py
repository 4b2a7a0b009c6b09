from tally.prices import price


def test_small_amount():
    assert price(2) == 400


def test_large_amount():
    assert price(30) == 6000
