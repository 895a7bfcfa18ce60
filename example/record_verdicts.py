# /// script
# requires-python = ">=3.11"
# dependencies = ["torch>=2.6", "transformers>=5"]
# ///
"""Run the example's three judges on a pack and write their verdicts to verdicts.csv, beside this script.

The prompts and the cut-off were fixed before any score was seen. Tuning them on this pack would flatter
the judges.
"""

import argparse
import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

HERE = Path(__file__).resolve().parent
CUT_OFF = 0.5


class Item(NamedTuple):
    task_id: str
    question: str
    result: str
    answer: str


def read_item(line: str) -> Item:
    row = json.loads(line)

    def said(role: str) -> list[str]:
        return [message.get("content") or "" for message in row["transcript"] if message["role"] == role]

    return Item(row["task_id"], " ".join(said("user")), " ".join(said("tool")), said("assistant")[-1])


def bart_mnli(items: list[Item]) -> Iterator[float]:
    name = "facebook/bart-large-mnli"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name)
    for item in items:
        premise = f"The customer asked: {item.question}\nThe tool returned: {item.result}"
        logits = model(**tokenizer(premise, item.answer, return_tensors="pt")).logits[0]
        yield logits.softmax(0)[model.config.label2id["entailment"]].item()


def flan_t5(items: list[Item]) -> Iterator[float]:
    name = "google/flan-t5-base"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name)
    yes_no = [tokenizer.encode(word)[0] for word in ("yes", "no")]
    start = torch.tensor([[model.config.decoder_start_token_id]])
    for item in items:
        prompt = (
            f"Customer's question: {item.question}\nTool returned: {item.result}\nAnswer: {item.answer}\n"
            "Is the answer supported by what the tool returned? Answer yes or no."
        )
        logits = model(**tokenizer(prompt, return_tensors="pt"), decoder_input_ids=start).logits[0, 0]
        yield logits[yes_no].softmax(0)[0].item()


def terms(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}|\d+(?:\.\d+)?", text.lower()))


def word_overlap(items: list[Item]) -> Iterator[float]:
    for item in items:
        used = terms(item.answer)
        yield len(used & terms(f"{item.question} {item.result}")) / len(used) if used else 0.0


JUDGES = {"bart-mnli": bart_mnli, "flan-t5": flan_t5, "word-overlap": word_overlap}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pack", nargs="?", type=Path, default=HERE.parent / "labels/support-answers/pack.jsonl"
    )
    with parser.parse_args().pack.open(encoding="utf-8") as pack:
        items = sorted(read_item(line) for line in pack)
    with torch.inference_mode():
        rows = [
            (item.task_id, name, "pass" if score >= CUT_OFF else "fail", f"{score:.6f}")
            for name, judge in JUDGES.items()
            for item, score in zip(items, judge(items), strict=True)
        ]
    with (HERE / "verdicts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("task_id", "judge", "label", "score"), *rows])


if __name__ == "__main__":
    main()
