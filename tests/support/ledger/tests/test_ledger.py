from ledger import Books, check_digit, split_evenly, to_cents


def test_to_cents():
    assert to_cents("12.5") == 1250
    assert to_cents("3.07") == 307
    assert to_cents("40.99") == 4099
    assert to_cents("8") == 800


def test_split_evenly():
    assert split_evenly(100, 3) == [34, 33, 33]
    assert split_evenly(11, 4) == [3, 3, 3, 2]
    assert split_evenly(9, 2) == [5, 4]
    assert split_evenly(6, 3) == [2, 2, 2]


def test_check_digit():
    assert check_digit(1234) == 0
    assert check_digit(58) == 3


def test_entries_add_up_in_books_that_start_empty():
    books = Books()
    books.enter(to_cents("1.50"))
    books.enter(25)
    assert books.balance() == 175
