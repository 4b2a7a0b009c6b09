class StockError(Exception):
    pass


class Stock:
    def __init__(self, limit):
        self.limit = limit
        self._counts = {}

    def add(self, name, count=1):
        if self.size() + count > self.limit:
            raise StockError(name)
        self._counts[name] = self._counts.get(name, 0) + count

    def size(self):
        return sum(self._counts.values())


def save(stock, path):
    size = stock.size() * 2
    if path:
        with open(path, "w") as file:
            file.write(str(size))
    return size
