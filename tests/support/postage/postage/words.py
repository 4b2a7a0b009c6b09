def initials(name):
    """The first letter of each word, in capitals.

    >>> initials("north depot")
    'ND'
    >>> initials("old harbour road")
    'OHR'
    >>> names = ["dock", "east gate"]
    >>> initials(names[1])
    'EG'
    """
    letters = [word[0] for word in name.split()]
    return "".join(letters).upper()
