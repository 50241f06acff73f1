"""What `pii` and `extract_html` gain by asking a language model about doubtful cases, and how much they ask.

python scripts/benchmarks/second_opinions.py DATA [--only pii|html] [--endpoint URL --model NAME [--cases N]]

The ceiling comes from a stand-in on loopback that answers from the labels. With --endpoint, your model is
measured beside it. `auto` is first fitted again without the sites that it is tested on, which needs lightgbm.
"""

import argparse
import json
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import mean
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

import fit_extractor

from block_labels import content_shares
from harness import print_table
from labelled_pages import f1, read_pages
from pii import KINDS, false_alarms, read, removed
from shardrun import Doc
from shardrun.api import Step
from shardrun.stages import extract_html, pii
from shardrun.stages.crawl.pages import auto, doubtful_blocks, rendering
from shardrun.stages.crawl.pages.page import Page

ANSWER_OF_KIND = {"PHONE_NUMBER": "phone", "IP_ADDRESS": "ip", "US_SSN": "id"}


class StandIn(HTTPServer):
    """A chat endpoint that replies with `answer(prompt)`."""

    answer: Callable[[str], str]

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.llm = {
            "endpoint": f"http://127.0.0.1:{self.server_port}/v1",
            "model": "labels",
            "concurrency": 1,
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"choices": [{"message": {"content": self.server.answer(prompt)}}]}).encode()
        )

    def log_message(self, *args: Any) -> None:
        pass


class Run:
    """A stage's output texts, with a count of what it asked."""

    def __init__(
        self, step: Step, texts: list[str], before: Callable[[int], None] = lambda number: None
    ) -> None:
        self.texts, self.documents_asked, self.answers = [], 0, Counter()
        for number, text in enumerate(texts):
            before(number)
            ((_, finding, _, result),) = step.evaluate([Doc(str(number), "benchmark", text)])
            self.texts.append(result.text if result else "")
            self.documents_asked += "llm" in (finding.labels or {})
            self.answers.update((finding.labels or {}).get("llm", {}))

    def asked(self) -> str:
        return f"{self.documents_asked}/{len(self.texts)} ({self.documents_asked / len(self.texts):.1%})"

    def counts(self) -> str:
        return ", ".join(f"{count:,} {answer}" for answer, count in self.answers.most_common()) or "-"


def spread(cases: list[dict], count: int | None) -> list[dict]:
    return cases[:: max(1, len(cases) // (count or len(cases)))]


def numbers(data: Path, server: StandIn, model: dict | None, cases: int | None) -> None:
    rows = spread(read(data / "labelled" / "pii.jsonl.zst"), cases)
    texts = [row["text"] for row in rows]

    def answer_from(row: dict, prompt: str) -> str:
        written = re.search(r"\[\[+(\S.*?)]]", prompt.partition("<document>")[2])[1]
        start = row["text"].index(written)
        spans = (
            span for span in row["spans"] if span["start"] < start + len(written) and start < span["end"]
        )
        return next(
            (ANSWER_OF_KIND[span["kind"]] for span in spans if span["kind"] in ANSWER_OF_KIND), "other"
        )

    def tell_labels(number: int) -> None:
        server.answer = lambda prompt: answer_from(rows[number], prompt)

    runs = {"rules": Run(pii(), texts), "ceiling": Run(pii(llm=server.llm), texts, tell_labels)}
    server.answer = lambda prompt: "I don't know."
    runs["no answers"] = Run(pii(llm=server.llm), texts)
    if model:
        runs[model["model"]] = Run(pii(llm=model), texts)
    print_table(
        ["`pii`", "Removed", "Sentences with none, changed", "Sentences asked about", "Answers"],
        [
            [
                name,
                removed(rows, run.texts, KINDS),
                false_alarms(rows, run.texts, KINDS),
                run.asked(),
                run.counts(),
            ]
            for name, run in runs.items()
        ],
    )
    web = Run(pii(llm=server.llm), [record["text"] for record in read(*sorted(data.glob("web/*.jsonl.zst")))])
    print(
        f"On unlabelled web text it asks {web.answers.total():,} questions, about {web.asked()} documents.\n"
    )


def blocks(data: Path, server: StandIn, model: dict | None, cases: int | None) -> None:
    test = read_pages(data / "html")
    sites = {fit_extractor.site_of(page) for page in test}
    training = [page for page in read_pages(data / "html-more") if fit_extractor.site_of(page) not in sites]
    unbiased = auto.Model(
        fit_extractor.fit([each for page in training for each in fit_extractor.examples_from(page)])
    )
    auto.fitted = doubtful_blocks.fitted = lambda: unbiased

    test = spread(test, cases)
    texts, all_blocks = [page["html"] for page in test], []

    def tell_labels(number: int) -> None:
        page = Page(texts[number])
        all_blocks.append(len(page.blocks))

        def answer(prompt: str) -> str:
            shares = content_shares(
                [rendering.as_text([block]) for block in page.blocks], test[number]["main_content"]
            )
            asked = enumerate(doubtful_blocks.doubtful_blocks(page), 1)
            return "\n".join(
                f"{item}: {'content' if shares[block] > 0.5 else 'other'}" for item, block in asked
            )

        server.answer = answer

    runs = {
        "`auto`": Run(extract_html(all_html=True), texts),
        "ceiling": Run(extract_html(all_html=True, llm=server.llm), texts, tell_labels),
    }
    if model:
        runs[model["model"]] = Run(extract_html(all_html=True, llm=model), texts)

    def mean_f1(run: Run) -> float:
        return mean(f1(text, page["main_content"]) for text, page in zip(run.texts, test, strict=True))

    print_table(
        ["`extract_html`", "F1", "Pages asked about", "Blocks asked about", "Answers"],
        [
            [
                name,
                f"{mean_f1(run):.3f}",
                run.asked(),
                f"{run.answers.total() / sum(all_blocks):.1%}",
                run.counts(),
            ]
            for name, run in runs.items()
        ],
    )
    print(f"auto was fitted on {len(training):,} pages of other sites.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds labelled/, web/, html/ and html-more/")
    parser.add_argument("--only", choices=("pii", "html"))
    parser.add_argument("--endpoint", metavar="URL")
    parser.add_argument("--model", metavar="NAME")
    parser.add_argument("--api-key-env", metavar="VARIABLE")
    parser.add_argument("--max-tokens", type=int, default=2048, metavar="N")
    parser.add_argument("--cases", type=int, metavar="N", help="about N sentences or pages, evenly spread")
    args = parser.parse_args()
    options = ("endpoint", "model", "api_key_env", "max_tokens")
    model = {option: getattr(args, option) for option in options} if args.endpoint else None
    with StandIn() as server:
        for name, section in {"pii": numbers, "html": blocks}.items():
            if args.only in (None, name):
                section(args.data, server, model, args.cases)
        server.shutdown()


if __name__ == "__main__":
    main()
