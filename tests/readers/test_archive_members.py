import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
import zstandard

from featurestore import limits
from featurestore.errors import FeaturestoreError
from featurestore.readers.archives import members, read_bytes

PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            if data is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "../beside.txt"
            entry.size = len(data or b"")
            archive.addfile(entry, io.BytesIO(data or b""))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture
def contents(tmp_path):
    def read(data, include=None):
        (path := tmp_path / "archive").write_bytes(data)
        return {member.name: member.stream.read() for member in members([path], include)}

    return read


@pytest.mark.parametrize("pack", PACKERS)
def test_a_tar_of_gzipped_files_is_streamed(contents, pack):
    files = {"2gms/a.gz": gzip.compress(b"one"), "2gms/b": b"two"}
    assert contents(pack(tar(files))) == {"2gms/a": b"one", "2gms/b": b"two"}


@pytest.mark.parametrize("pack", [*PACKERS, lambda data: zipped({"a": data})])
def test_a_file_cut_short_is_an_error_not_a_shorter_file(contents, pack):
    data = pack(str(list(range(5000))).encode())
    with pytest.raises(FeaturestoreError, match="cut short"):
        contents(data[: len(data) // 2])


def test_include_matches_the_end_of_a_path(contents):
    files = {"top/train/a": b"1", "top/heldout/a": b"2", "top/pretrain/a": b"3"}
    assert contents(tar(files), "train/*") == {"top/train/a": b"1"}
    with pytest.raises(FeaturestoreError, match="matches"):
        contents(tar(files), "*.txt")


def test_what_macos_adds_to_a_zip_is_no_member(contents):
    files = {"b.csv": b"2", "a.csv": b"1", "__MACOSX/._a.csv": b"x", ".DS_Store": b"x"}
    assert list(contents(zipped(files))) == ["a.csv", "b.csv"]


def test_a_folder_is_read_in_name_order(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("b.txt", "a/z.txt", "~$lock.xlsx"):
        (tmp_path / name).write_text(name)
    assert [member.name for member in members([tmp_path])] == ["a/z.txt", "b.txt"]


def test_an_archive_writes_nothing_and_follows_no_link(contents, tmp_path):
    before = set(tmp_path.parent.iterdir())
    assert contents(tar({"../outside.txt": b"x", "link": None})) == {"../outside.txt": b"x"}
    assert set(tmp_path.parent.iterdir()) == before


def test_runaway_expansion_is_refused(contents, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_ALLOWANCE_BYTES", 1000)
    with pytest.raises(FeaturestoreError, match="times its size"):
        contents(bz2.compress(b"a" * 2_000_000))


def test_endless_nesting_is_refused(contents):
    data = b"a"
    for _ in range(20):
        data = gzip.compress(data)
    with pytest.raises(FeaturestoreError, match="layers"):
        contents(data)


def test_one_file_is_not_picked_from_several(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"a.csv": b"1", "b.csv": b"2"}))
    with pytest.raises(FeaturestoreError, match="several files"):
        read_bytes(tmp_path / "a.zip")
