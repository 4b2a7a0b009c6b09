from .weights import band, billed


def _surcharge(zone):
    extra = zone * 30
    return extra - 5


def quote(grams, zone):
    """The price in cents: 80 for each band of weight, and a surcharge for the zone."""
    base = band(grams) * 80
    return base + _surcharge(zone)


def receipt(parcels, zone):
    """The weight that is billed for all the parcels, and the sum of their prices."""
    weight = sum([billed(grams, 50) for grams in parcels])
    return weight, sum([quote(grams, zone) for grams in parcels])
