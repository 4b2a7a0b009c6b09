import unittest

from tally import Stock, StockError, save


class StockTest(unittest.TestCase):
    kind = Stock

    def test_add(self):
        stock = self.kind(10)
        stock.add("nut", 3)
        stock.add("nut")
        self.assertEqual(stock.size(), 4)

    def test_fill(self):
        stock = self.kind(7)
        stock.add("bolt", 5)
        stock.add("washer", 2)
        self.assertEqual(7, stock.size())

    def test_limit(self):
        stock = self.kind(2)
        with self.assertRaises(StockError):
            stock.add("nut", 9)


def test_save(tmp_path):
    stock = Stock(5)
    stock.add("nut", 2)
    assert save(stock, None) == 4
    assert save(Stock(8), "") == 0
    assert save(stock, tmp_path / "size") == 4
