def _powers(count):
    return [2**exponent for exponent in range(count)]


POWERS = _powers(4)


def clamp(value, low, high):
    """Return the nearest number to value that lies from low to high.

    >>> clamp(15, 0, 10)
    10
    """
    if value < low:
        return low
    if value > high:
        return high
    return value


def grade(score):
    """Return "high" from 80 up, "middle" from 50 up, and otherwise "low"."""
    # The thresholds are inclusive.
    if score >= 80:
        return "high"
    if score >= 50:
        return "middle"
    return "low"


def chunks(items, size):
    """Split items into lists of the given size. The last may be shorter."""
    if size < 1:
        raise ValueError("chunks need a positive size")
    return [items[start : start + size] for start in range(0, len(items), size)]


def total(items, start=0):
    """Add up the items, beginning with the given start."""
    result = start
    for item in items:
        result += item
    return result


def span(items):
    return max(items) - min(items) + POWERS[0]
