def even(item):
    return int(item.output.split()[1]) % 2 == 0


def rating(item):
    return ["poor", "fair", "good"][int(item.output.split()[1]) % 3]
