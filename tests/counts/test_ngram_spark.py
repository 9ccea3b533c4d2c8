"""Spark's counts beside DuckDB's, on a standalone master with two workers on loopback."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import featurestore
from featurestore.counts.engine import splitting

pytestmark = pytest.mark.slow

LOOPBACK = "127.0.0.1"
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(unavailable, tmp_path, monkeypatch):
    """The master's URL."""
    try:
        import pyspark
    except ImportError:
        unavailable("needs pyspark: run .ci/oracles")
    home = Path(pyspark.__file__).parent
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "spark-defaults.conf").write_text(
        f"spark.driver.host {LOOPBACK}\nspark.ui.enabled false\nspark.sql.shuffle.partitions 2\n"
        "spark.master.rest.enabled false\nspark.scheduler.minRegisteredResourcesRatio 1\n"
        f"spark.cores.max 2\nspark.sql.warehouse.dir {tmp_path / 'warehouse'}\n"
    )
    monkeypatch.setenv("SPARK_HOME", str(home))
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path / "conf"))
    monkeypatch.setenv("SPARK_LOCAL_IP", LOOPBACK)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", QUICK_JAVA)
    port, page = free_port(), free_port()
    url = f"spark://{LOOPBACK}:{port}"

    def start(role, *arguments):
        command = [
            home / "bin" / "spark-class",
            f"org.apache.spark.deploy.{role}",
            "--host",
            LOOPBACK,
        ]
        with (tmp_path / "cluster.log").open("ab") as log:
            return subprocess.Popen([*command, *map(str, arguments)], stdout=log, stderr=log)

    def workers():
        try:
            with build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{page}/json/") as reply:
                return json.load(reply)["aliveworkers"]
        except (OSError, ValueError):
            return 0

    processes = [start("master.Master", "--port", port, "--webui-port", page)]
    try:
        for name in ("first", "second"):
            size = ("--cores", 1, "--memory", "1g", "--webui-port", 0)
            processes.append(start("worker.Worker", *size, "--work-dir", tmp_path / name, url))
        deadline = time.monotonic() + 180
        while workers() < 2:
            assert time.monotonic() < deadline, (tmp_path / "cluster.log").read_text()
            time.sleep(0.5)
        yield url
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()


@pytest.mark.skipif(os.name == "nt", reason="Spark's standalone scripts need a POSIX shell")
def test_spark_gives_identical_tables(cluster, shared, write, rows, db, tmp_path, monkeypatch):
    for number, story in enumerate(sorted((shared / "data" / "buenos-aires").glob("*.txt"))[:4]):
        write(f"stories/{number}.txt", story.read_bytes())
    monkeypatch.setattr(splitting, "BATCH_CHARACTERS", 1)
    settings = {"name": "s", "order": 3, "language": "es", "min_word_count": 2}
    on_spark = tmp_path / "on spark.duckdb"
    featurestore.ingest_ngrams(tmp_path / "stories", db=db, **settings)
    featurestore.ingest_ngrams(
        tmp_path / "stories", db=on_spark, engine="spark", master=cluster, **settings
    )
    for table in ("ngram_sources", "ngrams_s_words", "ngrams_s_2", "ngrams_s_3"):
        for query in (f"FROM {table} ORDER BY ALL", f"DESCRIBE {table}"):
            assert rows(query, on_spark) == rows(query)
    assert rows("SELECT count(*) > 5000 FROM ngrams_s_3") == [(True,)]
    for worker in ("first", "second"):
        logs = "".join(log.read_text() for log in (tmp_path / worker).rglob("stderr"))
        assert "Finished task" in logs
