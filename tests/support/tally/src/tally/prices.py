import functools


@functools.cache
def _cents():
    return 10 * 10


def _markup(level):
    return level + 1


def price(amount, level=1):
    return amount * _markup(level) * _cents()
