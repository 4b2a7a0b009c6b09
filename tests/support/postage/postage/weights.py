def billed(grams, step):
    steps = grams // step
    if grams % step:
        steps += 1
    return steps * step


def band(grams):
    size = billed(grams, 50)
    if size <= 100:
        return 1
    return size // 100 + 1
