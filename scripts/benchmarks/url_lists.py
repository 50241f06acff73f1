"""url_filter with a list of 5 million domains: start-up time, and what each worker adds to memory.

Usage: url_lists.py DATA [--domains N]. DATA/web supplies the URLs to look up. It needs Linux.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import zstandard

from harness import DATATROVE, peer_python, print_table

Check = Callable[[str], object]


def ours(domains: Path) -> Check:
    from shardrun import Doc
    from shardrun.stages import url_filter

    stage = url_filter(domains).ready()
    return lambda url: stage.first_failure(stage.measure(Doc("", "", "", {"url": url})))


def datatroves(domains: Path) -> Check:
    from datatrove.data import Document
    from datatrove.pipeline.filters import URLFilter
    from tldextract import TLDExtract

    with domains.open() as lines:
        stage = URLFilter(extra_domains=lines, use_integrated_lists=False)
    stage.tldextractor = TLDExtract(cache_dir=None, suffix_list_urls=())  # or it would fetch that list
    return lambda url: stage.filter(Document("", "", metadata={"url": url})) is not True


def own_megabytes() -> float:
    """Memory that is backed by no file, and so isn't shared with a process that maps the same one."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) / 1024


def work(tool: str, domains: Path, urls: Path) -> None:
    """Do what a fresh worker does, and print its costs."""
    addresses = urls.read_text().splitlines()
    start = time.process_time()
    check = {"shardrun": ours, "datatrove": datatroves}[tool](domains)
    loaded = time.process_time()
    dropped = sum(bool(check(url)) for url in addresses)
    speed = len(addresses) / (time.process_time() - loaded)
    print(
        json.dumps({"start": loaded - start, "speed": speed, "memory": own_megabytes(), "dropped": dropped})
    )


def write_inputs(folder: Path, data: Path, count: int) -> None:
    rng = random.Random(0)
    suffixes = ("com", "net", "co.uk", "de", "blogspot.com")
    urls = []
    with (folder / "big").open("w") as big, (folder / "small").open("w") as small:
        for number in range(count):
            domain = f"site-{rng.getrandbits(48):x}.{rng.choice(suffixes)}"
            print(domain, file=big)
            if number % (count // 1000) == 0:
                print(domain, file=small)
                urls.append(f"https://{domain}/page")
    for shard in sorted((data / "web").glob("*.jsonl.zst")):
        with zstandard.open(shard, "rt", encoding="utf-8") as lines:
            urls += filter(None, (json.loads(line).get("url") for line in lines))
    (folder / "urls").write_text("\n".join(urls * 10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--domains", type=int, default=5_000_000)
    parser.add_argument("--peer-python", help="an interpreter that has datatrove; by default, one is made")
    args = parser.parse_args()
    peer = args.peer_python or peer_python(
        "datatrove-urls", *DATATROVE, "tldextract", "fasteners", "pyahocorasick"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, args.data, args.domains)

        def costs(python: object, tool: str, domains: str) -> dict[str, float]:
            command = [str(python), __file__, "--work", tool, folder / domains, folder / "urls"]
            environment = os.environ | {"SHARDRUN_CACHE": scratch, "OPENBLAS_NUM_THREADS": "1"}
            return json.loads(
                subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
            )

        rows = []
        for label, python, tool in (
            ("shardrun, first run: it builds the index", sys.executable, "shardrun"),
            ("shardrun, each worker and later runs", sys.executable, "shardrun"),
            ("datatrove, each worker", peer, "datatrove"),
        ):
            big, small = costs(python, tool, "big"), costs(python, tool, "small")
            added = big["memory"] - small["memory"]
            rows.append(
                (label, f"{big['start']:.1f}", f"{added:.0f}", f"{big['speed']:,.0f}", big["dropped"])
            )
        index = sum(file.stat().st_size for file in folder.rglob("url-lists/*")) / 2**20
    print(f"{args.domains:,} made-up domains. Memory is beyond that for a list of 1,000.\n")
    print_table(("", "start-up, CPU s", "unshared memory, MB", "URLs/s", "dropped"), rows)
    print(f"All of shardrun's workers on a machine map one index of {index:.0f} MB.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
    else:
        main()
