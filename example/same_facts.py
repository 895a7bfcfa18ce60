"""The better judge of `order-replies`, written after reading the first one's misses on the dev share.

That one compared digits, so it failed "$18.40" against 18.4, and passed a wrong status or a count in words.
This one reads each kind of fact as a value. Any edit makes it a new judge, with no standing.
"""

import json
import re
from collections.abc import Iterator
from datetime import date
from itertools import permutations
from typing import Any

from evalkit.judges import ItemView

Record = dict[str, Any]

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
MONTH, DAY = rf"(?:{'|'.join(MONTHS)})[a-z]*", r"\d\d?(?:st|nd|rd|th)?"
DATE = rf"\b(?:\d{{4}}-\d\d-\d\d|(?:{MONTH} {DAY}|{DAY} (?:of )?{MONTH})(?:,? \d{{4}})?)\b"
AMOUNT = r"\$(\d+(?:,\d{3})*(?:\.\d+)?)"
# "One" is left out, as it is mostly a pronoun.
WORDS = "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
COUNTS = dict(zip(WORDS.split("|"), range(2, 13), strict=True)) | {"both": 2, "twenty": 20, "thirty": 30}

# The words that say which of a record's dates is meant.
EVENTS = {
    "ship_date": r"shipped|dispatched|went out|collected|left",
    "delivery_date": r"deliver|arriv|expect|estimated",
    "requested_date": r"asked|requested|submitted",
    "status_date": r"approved|refunded|sent|issued",
    "issue_date": r"issued|raised",
    "due_date": r"due|payable|until|\bby\b",
}
# What a reply may claim, and the statuses of which it is true.
CLAIMS = {
    r"delivered|dropped off|arrived": {"delivered"},
    r"out for delivery": {"out_for_delivery"},
    r"on (its|the|their) way|in transit": {"in_transit", "out_for_delivery", "delayed", "issued"},
    r"delayed|running (late|behind)": {"delayed"},
    r"awaiting|waiting for|under review": {"requested", "approved", "unpaid", "overdue"},
    r"approved": {"approved", "issued"},
    r"refunded|(was|been|we|we've) (sent|issued)": {"issued"},
    r"rejected|declined|denied|turned down": {"rejected"},
    r"(is|was|been|already) (paid|settled)|paid in full": {"paid"},
    r"unpaid|outstanding|still owed?|left to pay": {"unpaid", "overdue"},
    r"overdue|past due": {"overdue"},
    r"void|voided|cancell?ed": {"void"},
}
# "Sent" claims a status of a refund, but not of a parcel. Each kind of record has a field of its own.
STATUSES = {
    "carrier": {"in_transit", "out_for_delivery", "delayed", "delivered"},
    "refund_amount": {"requested", "approved", "issued", "rejected"},
    "due_date": {"unpaid", "overdue", "paid", "void"},
}
NOT_CLAIMED = r"n't|\b(not|no|nothing|never|will|should|would|once|when|if|to be)\b|'ll"


def judge(item: ItemView) -> tuple[bool, str]:
    """Pass unless the reply states a date, amount, number, carrier or status that the record does not."""
    reply, record = item.output or "", json.loads(item.reference or "")
    checks = (dates, amounts, numbers, carriers, statuses)
    wrong = [fact for check in checks for fact in check(reply, record)]
    return not wrong, f"Not as in the record: {', '.join(wrong) or 'nothing'}."


def clause_before(match: re.Match[str]) -> str:
    return re.split(r"[.,:;!?] | and | but | so ", match.string[: match.start()])[-1].lower()


def dates(reply: str, record: Record) -> Iterator[str]:
    known = {field: date.fromisoformat(record[field]) for field in EVENTS if record.get(field)}
    for said in re.finditer(DATE, reply):
        named = [day for field, day in known.items() if re.search(EVENTS[field], clause_before(said))]
        if not any(is_day(said[0], day) for day in named or known.values()):
            yield said[0]


def is_day(text: str, day: date) -> bool:
    figures = {int(figure) for figure in re.findall(r"\d+", text)}
    return text == day.isoformat() or (MONTHS[day.month - 1] in text and figures - {day.year} == {day.day})


def amounts(reply: str, record: Record) -> Iterator[str]:
    sums = [value for field, value in record.items() if re.search("total|amount|tax", field)]
    # A difference, such as the price before tax, follows from the record, but is not what there is to pay.
    if re.search(r"before|without|excluding|subtotal|remain|\brest\b", reply.lower()):
        sums += [round(a - b, 2) for a, b in permutations(sums, 2)]
    yield from (said[0] for said in re.finditer(AMOUNT, reply) if float(said[1].replace(",", "")) not in sums)


def numbers(reply: str, record: Record) -> Iterator[str]:
    """Order numbers and quantities: the numbers that are no date, amount or span of time."""
    known = {int(record[field]) for field in ("order_id", "quantity", "items_returned") if field in record}
    rest = re.sub(f"{DATE}|{AMOUNT}", "", reply).lower()
    said = re.findall(rf"\b(\d+|{'|'.join(COUNTS)})\b(?![ -](?:day|week))", rest)
    yield from (word for word in said if (COUNTS.get(word) or int(word)) not in known)


def carriers(reply: str, record: Record) -> Iterator[str]:
    for said in re.finditer(r"\b(UPS|USPS|FedEx|DHL)\b", reply):
        if said[0] != record.get("carrier") and not clause_before(said).endswith("not "):
            yield said[0]


def statuses(reply: str, record: Record) -> Iterator[str]:
    possible = {status for field, some in STATUSES.items() if field in record for status in some}
    for words, true_of in CLAIMS.items():
        if true_of & possible and record["status"] not in true_of:
            claims = re.finditer(rf"\b({words})\b", reply, re.IGNORECASE)
            yield from (said[0] for said in claims if not re.search(NOT_CLAIMED, clause_before(said)))
