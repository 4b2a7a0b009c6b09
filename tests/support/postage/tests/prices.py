import unittest

from postage import quote, receipt


class Prices(unittest.TestCase):
    def test_light(self):
        self.assertEqual(quote(20, 1), 105)
        self.assertEqual(quote(100, 2), 135)

    def test_heavy(self):
        self.assertEqual(quote(160, 3), 325)
        self.assertEqual(quote(420, 4), 515)
        self.assertEqual(quote(990, 6), 1055)

    def test_receipt(self):
        self.assertEqual(receipt([30, 260, 570], 5), (950, 1395))
        self.assertEqual(receipt([710, 45], 7), (800, 1130))
