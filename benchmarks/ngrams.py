"""Speed beside KenLM, and scale on simulated text. Needs Linux or macOS, and .ci/oracles.

python benchmarks/ngrams.py prepare --data DIR --work DIR   # tokenises the Gutenberg books
python benchmarks/ngrams.py kenlm --work DIR
python benchmarks/ngrams.py speed --data DIR --work DIR     # after kenlm, also checks the values
python benchmarks/ngrams.py scale --work DIR               # needs 35 GB of disk
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from ngrams_archive import ROOT, SHARDS, write_archive

import featurestore
from featurestore.datasets.background import find_background
from featurestore.text.sentences import split_sentences
from featurestore.text.tokenization import Tokenization

ORACLES = Path(os.environ.get("FEATURESTORE_ORACLES", "~/.cache/featurestore-oracles")).expanduser()
FEATURESTORE = Path(sys.executable).with_name("featurestore")
CHECK = Path(__file__).resolve().with_name("ngrams_check.py")
STUDY_WORDS = 10_000
ARCHIVE_WORDS = 8.1e8
SCALE_STEPS = ["5:1", "5:9", "5:29", "5:99"]


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def measure(label: str, *command: object, watch: Path | None = None, stdin: Path | None = None):
    """Run a command and print its cost. Gives its wall time and its output."""
    log = Path(f"{label}.out")
    started, disk = time.perf_counter(), 0
    with log.open("wb") as output, (stdin or Path(os.devnull)).open("rb") as source:
        process = subprocess.Popen(list(map(str, command)), stdin=source, stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            disk = max(disk, folder_bytes(watch))
            time.sleep(0.1 + (time.perf_counter() - started) / 300)
    wall = time.perf_counter() - started
    _, status, usage = ended
    if status:
        sys.exit(f"{label} failed")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = f"wall {wall:.1f} s, CPU {usage.ru_utime + usage.ru_stime:.1f} s, {memory / 1e9:.2f} GB"
    print(f"{label}: {cost}" + (f", disk {disk / 1e9:.2f} GB" if watch else ""), flush=True)
    return wall, log.read_text(encoding="utf-8")


def prepare(options: argparse.Namespace) -> None:
    """The books as tokens, and two corpora of news that they don't contain."""
    tokenization = Tokenization()
    spaced = cache(lambda word: " ".join(tokenization.pieces(word)))
    with Path("books.txt").open("w", encoding="utf-8") as file:
        for passage in find_background("gutenberg", options.data).passages():
            lines = (" ".join(map(spaced, words)) for words in split_sentences(passage.text))
            # KenLM would count a line with no token as a sentence.
            file.writelines(line + "\n" for line in lines if line.strip())
    prepare_studies(options)


def prepare_studies(options: argparse.Namespace) -> None:
    lines = iter(next(find_background("lm1b-sample", options.data).passages()).paragraphs())
    for corpus in ("first", "second"):
        text = ""
        while len(text.split()) < STUDY_WORDS:
            text += next(lines).lower() + "\n"
        Path(f"{corpus}.txt").write_text(text, encoding="utf-8")
        featurestore.ingest_text(
            [f"{corpus}.txt"], corpus=corpus, sentences="lines", db="studies.duckdb"
        )


def kenlm(options: argparse.Namespace) -> None:
    programs = ORACLES / "kenlm" / "bin"
    settings = ("-o", 4, "-S", "4G", "-T", ".", "--text", "books.txt", "--arpa", "books.arpa")
    estimate, _ = measure("lmplz", programs / "lmplz", *settings)
    query, _ = measure("query", programs / "query", "books.arpa", stdin=Path("first.txt"))
    Path("books.arpa").unlink()
    print(f"KenLM: {estimate + query:.1f} s")
    Path("kenlm.seconds").write_text(str(estimate + query))


def speed(options: argparse.Namespace) -> None:
    def run(label: str, *arguments: object) -> float:
        return measure(label, FEATURESTORE, *arguments, "--db", "speed.duckdb")[0]

    Path("books.txt").touch()  # or its checksum would be remembered
    shutil.copy("studies.duckdb", "speed.duckdb")
    count = run("tokenised", "ingest", "ngrams", "books.txt", "--tokenized", "--name", "books")
    first = run("first", "score", "ngram", "--corpus", "first")
    second = run("second", "score", "ngram", "--corpus", "second")
    run("katz", "score", "ngram", "--corpus", "second", "--smoothing", "katz", "--name", "katz")
    if Path("query.out").exists():
        found = re.findall(r"(\S+)=\d+ \d (\S+)\t", Path("query.out").read_text(encoding="utf-8"))
        theirs = np.array([p for word, p in found if word != "</s>"], float)
        query = "SELECT ngram_surprisal_bits FROM token_features WHERE corpus = 'first' "
        query += "ORDER BY word_no"
        ours = featurestore.open("speed.duckdb").frame(query).to_numpy()[:, 0] * -np.log10(2)
        print(f"Largest difference from query: {np.abs(ours - theirs).max():.1e} log10")
    shutil.copy("studies.duckdb", "speed.duckdb")
    data = ("--data", options.data) if options.data else ()
    raw = run("raw", "ingest", "ngrams", "gutenberg", *data)
    print(f"Text to surprisal: {count + first:.1f} s")
    if Path("kenlm.seconds").exists():
        theirs_seconds = float(Path("kenlm.seconds").read_text())
        print(f"N-gram time ratio, ours / KenLM: {(count + first) / theirs_seconds:.2f}")
    print(f"N-gram time ratio, raw / tokenised: {raw / count:.2f}")
    print(f"N-gram time ratio, another corpus / first run: {second / (count + first):.2f}")


def scale(options: argparse.Namespace) -> None:
    """For each ORDER:SHARDS, count the first shards of one archive, score from them and check."""
    archive, sizes = Path("data", "lm1b", f"{ROOT}.tar.gz"), Path("data", "shards.json")
    if not sizes.exists():
        # A command's peak memory starts at that of its parent, so this one stays small.
        with ProcessPoolExecutor(1) as pool:
            sizes.write_text(
                json.dumps(pool.submit(write_archive, archive, ARCHIVE_WORDS).result())
            )
    with tarfile.open(archive) as members:
        held_out = members.extractfile(members.next()).readlines(5 * STUDY_WORDS)
    Path("held-out.txt").write_bytes(b"".join(held_out))
    for step in options.steps:
        order, shards = map(int, step.split(":"))
        label = f"order-{order}-shards-{shards}"
        shutil.rmtree(label, ignore_errors=True)
        store, study = Path(label, "counts.duckdb"), ("--db", Path(label, "study.duckdb"))
        source = ["lm1b", "--data", "data", "--order", order, "--memory-limit", "4GB"]
        if shards < SHARDS:
            numbers = f"0[1-{shards}]" if shards < 10 else f"[0-{shards // 10}]?"
            source += ["--include", f"training-*/news.en-000{numbers}-of-00100"]
        command = (FEATURESTORE, "ingest", "ngrams", *source, "--db", store, "--json")
        result = json.loads(measure(label, *command, watch=Path(label))[1])["results"]
        expected = np.sum(json.loads(sizes.read_text())[:shards], axis=0).tolist()
        if [result["tokens"], result["sentences"]] != expected:
            sys.exit(f"{label}: counted {result}, but wrote {expected}")
        print(f"  {result}, store {store.stat().st_size / 1e9:.2f} GB", flush=True)
        text = ("held-out.txt", "--corpus", "simulated", "--sentences", "lines")
        subprocess.run(
            [FEATURESTORE, "ingest", "text", *text, *study], capture_output=True, check=True
        )
        print(measure("score", FEATURESTORE, "score", "ngram", "--counts", store, *study)[1])
        print(measure("check", sys.executable, CHECK, archive, shards, store)[1], flush=True)


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (prepare, kenlm, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--work", type=Path, required=True, help="a folder for large files")
    parser.add_argument("--data", type=lambda name: Path(name).resolve())
    parser.add_argument("--steps", nargs="+", default=SCALE_STEPS, help="shards: 1-9, 19, 29…")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    tasks[arguments.task](arguments)
