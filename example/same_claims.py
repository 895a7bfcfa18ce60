"""The judge of `order-replies-2`, written from the dev shares of both studies.

`same_facts` took order ids for plain numbers, and knew too few wordings. This one also asks what each
date and amount is said to be. Any edit, here or in `same_facts`, makes it a new judge with no standing.
"""

import json
import re
from collections.abc import Iterator
from datetime import date
from itertools import permutations

from evalkit.judges import ItemView
from example.same_facts import (
    AMOUNT,
    DATE,
    NOT_CLAIMED,
    STATUSES,
    Record,
    carriers,
    clause_before,
    is_day,
)

WORDS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
COUNTS = {word: n for n, word in enumerate(WORDS.split(), 1)}
COUNTS |= {"thirty": 30, "forty": 40, "fifty": 50, "single": 1, "both": 2, "half a dozen": 6, "a dozen": 12}
NUMBER = rf"\b(\d+|{'|'.join(COUNTS)})\b(?:[ -](?:business |working )?(day|week))?"

# The words that say which of a record's dates is meant. The last before the date counts.
EVENTS = {
    "ship_date": r"ship(ped)?\b|dispatch|sent|went out|collected|picked up|left (us|our|the)|posted|mailed",
    "delivery_date": r"deliver|arriv|expect|estimat|due|reach|come|bring|brought|drop|turn up|with you|there",
    "requested_date": r"asked|requested|submitted|filed|logged|opened|request (of|from|dated|made|you)",
    "status_date": r"approv|accept|refunded|(?<!you )sent|issued|paid|went|reject|declin|denied|turned down",
    "issue_date": r"issued|raised|dated|created|invoiced|billed|went out|sent|invoice (of|from)",
    "due_date": r"due\b|payable|deadline|until|\bby\b",
}
# The wordings that say which amount, written here as @, is meant.
ROLES = {
    "tax_included": r"@ (in |of |is |was )?tax|(^|[.,;] |the |and )tax (of|is|was|made up|comes to) @",
    "before_tax": r"@ (before|without|excluding|plus) tax|(subtotal|before tax,?) (of|is|was|it's) @",
    "refund_amount": r"refund(ed| of| is| for)? @|@ (refund|back|(was|has been) (refunded|approved))",
    "order_total": r"@ (order|purchase)|order total (of|is|was) @",
}
# What a reply may claim, and the statuses of which it is true.
CLAIMS = {
    r"shipped|dispatched": STATUSES["carrier"],
    r"delivered|dropped off|arrived": {"delivered"},
    r"out for delivery": {"out_for_delivery"},
    r"on (its|the|their) way|in transit|en route": {"in_transit", "out_for_delivery", "delayed", "issued"},
    r"delayed|(is|running) (late|behind)|held up": {"delayed", "overdue"},
    r"(awaiting|waiting for|pending) (approval|review|a decision)|(under|in) review": {"requested"},
    r"approved|accepted": {"approved", "issued"},
    r"refunded|issued|(?<!you )sent|paid out": {"issued"},
    r"rejected|declined|denied|turned down": {"rejected"},
    r"paid|settled": {"paid"},
    r"unpaid|outstanding|owed?(?! nothing)|left to pay|please pay|awaiting payment": {"unpaid", "overdue"},
    r"overdue|past due": {"overdue"},
    r"void|voided|cancell?ed": {"void"},
}
DENIED = r"(n't|\bnot) (yet )?(been )?$"


def judge(item: ItemView) -> tuple[bool, str]:
    """Pass unless the reply states a date, amount, number, carrier or status that the record does not."""
    reply, record = item.output or "", json.loads(item.reference or "")
    checks = (dates, amounts, numbers, carriers, statuses)
    wrong = [fact for check in checks for fact in check(reply, record)]
    return not wrong, f"Not as in the record: {', '.join(wrong) or 'nothing'}."


def days_of(record: Record) -> dict[str, date]:
    return {field: date.fromisoformat(record[field]) for field in EVENTS if record.get(field)}


def dates(reply: str, record: Record) -> Iterator[str]:
    known = days_of(record)
    for said in re.finditer(DATE, reply):
        # In "your May 5 request", the words before the date are about something else.
        before = "" if re.match(" (refund )?(request|invoice)", reply[said.end() :]) else clause_before(said)
        cues = [(cue.start(), field) for field in known for cue in re.finditer(EVENTS[field], before)]
        meant = [known[max(cues)[1]]] if cues else known.values()
        if not any(is_day(said[0], day) for day in meant):
            yield said[0]
    bare = re.findall(r"\bthe (\d\d?)(?:st|nd|rd|th)\b", reply)
    yield from (f"day {said}" for said in bare if int(said) not in {day.day for day in known.values()})


def amounts(reply: str, record: Record) -> Iterator[str]:
    sums = {field: value for field, value in record.items() if re.search("total|amount|tax", field)}
    if "tax_included" in sums:
        if re.search("(before|without|excluding|plus|pre).tax|subtotal", reply.lower()):
            sums["before_tax"] = round(sums["total"] - sums["tax_included"], 2)
        elif "tax" not in reply.lower():
            del sums["tax_included"]
    elif "refund_amount" in sums and re.search(r"remain|\brest\b|other", reply):
        sums["rest"] = round(sums["order_total"] - sums["refund_amount"], 2)
    for said in re.finditer(AMOUNT, reply):
        around = f"{reply[: said.start()]}@{reply[said.end() :]}".lower()
        meant = [value for field, value in sums.items() if field in ROLES and re.search(ROLES[field], around)]
        if float(said[1].replace(",", "")) not in (meant or sums.values()):
            yield said[0]
    if sums.get("refund_amount") != sums.get("order_total"):
        claims = re.finditer(r"full refund|refunded in full", reply)
        yield from (said[0] for said in claims if not re.search(NOT_CLAIMED, clause_before(said)))


def numbers(reply: str, record: Record) -> Iterator[str]:
    """Order numbers, quantities and spans of time: the numbers that are no date or amount."""
    known = {int(re.sub(r"\D", "", record["order_id"])), record.get("quantity"), record.get("items_returned")}
    spans = {(a - b).days for a, b in permutations(days_of(record).values(), 2)}
    rest = re.sub(f"{DATE}|{AMOUNT}", "", reply).lower()
    # Otherwise "one" is mostly a pronoun.
    rest = re.sub(r"\bone\b(?! (item|unit|returned|day|week))", "", rest).replace("a week", "one week")
    for said in re.finditer(NUMBER, rest):
        number = COUNTS.get(said[1]) or int(said[1])
        if number * (7 if said[2] == "week" else 1) not in (spans if said[2] else known):
            yield said[0]


def statuses(reply: str, record: Record) -> Iterator[str]:
    possible = {status for field, some in STATUSES.items() if field in record for status in some}
    for words, true_of in CLAIMS.items():
        for said in re.finditer(rf"\b({words})\b", reply, re.IGNORECASE) if true_of & possible else ():
            before, is_true = clause_before(said), record["status"] in true_of
            if is_true and re.search(DENIED, before):
                yield f"not {said[0]}"
            elif not is_true and not re.search(rf"{NOT_CLAIMED}|\b(be|before|until|yet)\b", before):
                yield said[0]
