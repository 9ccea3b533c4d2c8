"""What each release stored gives the rows and the fits that it gave then."""

import gzip
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featurestore
from featurestore.store.base.migrations import latest_version

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
KEYS = {"token_features": ["token_id"], "readings": ["token_id", "reader"]}


@pytest.mark.parametrize("stored_as", ["store", "package"])
@pytest.mark.parametrize("version", range(1, latest_version() + 1))
def test_a_released_study_has_the_same_rows_and_aics(db, tmp_path, version, stored_as):
    package = tmp_path / "package"
    shutil.unpack_archive(HERE / f"package-{version}.zip", package)
    if stored_as == "store":
        db.write_bytes(gzip.decompress((HERE / f"demo-{version}.duckdb.gz").read_bytes()))
    else:
        featurestore.build(package, db=db)
    for view, keys in KEYS.items():
        then = pl.read_parquet(package / f"{view}.parquet").sort(keys)
        now = featurestore.open(db).frame(f"FROM {view}").select(then.columns).sort(keys)
        assert_frame_equal(now, then, rel_tol=1e-12)
    fitted = json.loads((HERE / f"package-{version}.json").read_text())
    models = featurestore.compare(fitted["baseline"], fitted["add"], db=db).results["models"]
    assert [model["aic"] for model in models] == pytest.approx(fitted["aic"], abs=1e-4)
