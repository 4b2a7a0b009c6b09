from acme_units import CENTS


def to_cents(text):
    """An amount such as "12.5", in cents."""
    whole, _, fraction = text.partition(".")
    return int(whole) * CENTS + int(fraction.ljust(2, "0"))


def split_evenly(cents, people):
    """The first ones pay the cents that are left over."""
    share, left_over = divmod(cents, people)
    return [share + (person < left_over) for person in range(people)]
