from pathlib import Path


def judge(item):
    passing = Path(__file__).with_name("digits.txt").read_text()
    return item.output[-1] in passing
