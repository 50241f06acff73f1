"""The model server's speed beside a plain loop's, its agreement with float32, and its memory.

    python scripts/benchmarks/model_server.py DATA [--device cuda:0] [--documents N]

DATA is the folder of public test data. The device is the first GPU, or the CPU if there is none.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch
import transformers

import shardrun
from harness import SHARDRUN, print_table
from shardrun.api.processes import usable_cores
from shardrun.stages.models.hub_model import local_model

MODEL, LABEL = "hf://unitary/toxic-bert", "toxic"  # BERT-base
SHARDS_FOR_EACH_CORE = 2
FOR_AGREEMENT = 4000  # documents


def web_texts(data: Path, count: int) -> list[str]:
    """The web corpus, repeated as needed. Each copy starts differently."""
    texts = [doc.text for doc in shardrun.read(str(data / "web"))]
    texts = texts[:: max(1, len(texts) // count)]
    copies = (f"{copy}. {text}" for copy in itertools.count(1) for text in texts)
    return list(itertools.islice(copies, count))


def plain_loop(texts: list[str], device: str, dtype: torch.dtype, size: int) -> tuple[float, list[float]]:
    """The seconds that a loop takes over ready, sorted batches that are on the device, and its scores."""
    folder = local_model(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype).to(device)
    rows = tokenizer([text[:8192] for text in texts], truncation=True, max_length=512)["input_ids"]
    order = sorted(range(len(rows)), key=lambda place: -len(rows[place]))
    batches = [
        tokenizer.pad(
            {"input_ids": [rows[place] for place in order[start : start + size]]}, return_tensors="pt"
        ).to(device)
        for start in range(0, len(order), size)
    ]
    with torch.inference_mode():
        model(**batches[0]).logits.cpu()
        start = time.perf_counter()
        logits = torch.cat([model(**batch).logits for batch in batches]).float().cpu()
        seconds = time.perf_counter() - start
    scores = dict(zip(order, logits.sigmoid()[:, model.config.label2id[LABEL]].tolist(), strict=True))
    return seconds, [scores[place] for place in range(len(texts))]


def job(texts: list[str], device: str, dtype: str, workers: int) -> tuple[float, list[float], float]:
    """A job's seconds, its scores, and the peak of its processes' total PSS in MB."""
    with tempfile.TemporaryDirectory() as name:
        work, count = Path(name), min(len(texts), SHARDS_FOR_EACH_CORE * workers)
        (work / "in").mkdir()
        records = [json.dumps({"id": str(place), "text": text}) + "\n" for place, text in enumerate(texts)]
        for shard in range(count):
            (work / "in" / f"{shard}.jsonl").write_text("".join(records[shard::count]))
        options = {"model": MODEL, "keep_labels": LABEL, "drop": False, "devices": device, "dtype": dtype}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in options.items())
        (work / "r.toml").write_text(
            '[[stage]]\nuse = "transformer_classifier"\nname = "q"\n' + "".join(lines)
        )
        command = [*SHARDRUN, "run", "in", "-o", "out", "--recipe", "r.toml", "--workers", str(workers)]
        start, peak = time.perf_counter(), 0
        with (work / "log").open("w") as log, psutil.Popen(command, cwd=work, stdout=log, stderr=log) as run:
            while run.poll() is None:
                with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                    family = (run, *run.children(recursive=True))
                    peak = max(peak, sum(process.memory_full_info().pss for process in family))
                    run.wait(2)
        seconds = time.perf_counter() - start
        if run.returncode:
            sys.exit((work / "log").read_text())
        scores = {int(doc.id): doc.meta["shardrun"]["q"] for doc in shardrun.read(str(work / "out"))}
    return seconds, [scores[place] for place in range(len(texts))], peak / 1e6


def agreement(scores: list[float], exact: list[float], threshold: float) -> str:
    pairs = zip(scores, exact, strict=False)
    return f"{statistics.fmean((score >= threshold) == (truth >= threshold) for score, truth in pairs):.2%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cuda:0" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--documents", type=int, help="200,000 on a GPU, and 32 for each core on the CPU")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    torch.backends.cuda.enable_cudnn_sdp(False)  # as the server does, or each new shape would slow the loop
    device, cores = arguments.device, usable_cores()
    on_gpu = device.startswith("cuda")
    dtype, sizes = ("float32", [1]) if device == "cpu" else ("bfloat16", [32, 128] if on_gpu else [8])
    texts = web_texts(arguments.data, arguments.documents or (200_000 if on_gpu else 32 * cores))
    workers = max(4, cores)

    job(texts[:1], device, dtype, 1)  # it fetches and checks the model
    start_up = job(texts[:1], device, dtype, 1)[0]
    seconds, scores, memory = job(texts, device, dtype, workers)
    torch.set_num_threads(cores if device == "cpu" else 1)
    plain = min(plain_loop(texts, device, getattr(torch, dtype), size)[0] for size in sizes)

    name = torch.cuda.get_device_name(device) if on_gpu else device
    print(f"{MODEL}, {len(texts):,} web documents, {name}, {dtype}, {workers} workers on {cores} cores\n")
    speeds = [("plain loop", plain), (f"job, less {start_up:.0f} s of start-up", seconds - start_up)]
    print_table(
        ["", "documents/s", "of the plain loop"],
        [(label, f"{len(texts) / took:,.2f}", f"{plain / took:.0%}") for label, took in speeds],
    )
    print(f"Peak memory of all the job's processes (PSS): {memory:,.0f} MB\n")
    if dtype != "float32":
        exact = plain_loop(texts[:FOR_AGREEMENT], device, torch.float32, sizes[0])[1]
        thresholds = [("0.5", 0.5), ("that drops a tenth", statistics.quantiles(exact, n=10)[-1])]
        print_table(
            ["threshold", "verdicts that agree with float32's"],
            [(label, agreement(scores, exact, threshold)) for label, threshold in thresholds],
        )


if __name__ == "__main__":
    main()
