"""What several checks share: running the program, made-up inputs, and reading a folder back."""

import io
import json
import os
import random
import subprocess
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

MANIFEST = "_meta/manifest.json"
CLAIM = ".shardwright-claim"
MANY_SHARDS = ["--shard-size", "20KB", "--buckets", "64"]
ZIP_METHODS = {"zip": zipfile.ZIP_DEFLATED, "stored.zip": zipfile.ZIP_STORED, "bzip2.zip": zipfile.ZIP_BZIP2}

# The name, a data file and the mark of each table format that keeps deleted rows.
VERSIONED_TABLES = [
    ("Delta", "day=1/a.parquet", "_delta_log/0.json"),
    ("Hudi", "a.parquet", ".hoodie/hoodie.properties"),
    ("Iceberg", "data/a.parquet", "metadata/v1.metadata.json"),
]


def run_program(*arguments, status=0, **options):
    """Runs the built program, which must exit with `status` unless that is None."""
    command = [os.path.abspath(os.environ["SHARDWRIGHT_BIN"]), *map(str, arguments)]
    done = subprocess.run(command, check=False, capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stderr
    return done


def records(count, seed=0):
    chance = random.Random(seed)
    words = [f"w{number}" for number in range(300)]
    return [
        {"text": " ".join(chance.choices(words, k=chance.randint(3, 30))), "label": row % 3}
        for row in range(count)
    ]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def with_ballast(count, size):
    """Records that are large and yet quick to compile."""
    chance = random.Random(1)
    return [{**row, "ballast": chance.randbytes(size // 2).hex()} for row in records(count)]


def parquet(rows, **options):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file, **options)
    return file.getvalue()


def without_digest(files):
    """For datasets whose inputs lay at other paths, which the digest covers too."""
    return {**files, MANIFEST: files[MANIFEST].split(b'"digest"')[0]}


def local_files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pack(path, files):
    kind = path.name.partition(".")[2]
    if kind in ZIP_METHODS:
        with zipfile.ZipFile(path, "w", ZIP_METHODS[kind]) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return
    with tarfile.open(path, "w:" + kind.replace("tgz", ".gz").partition(".")[2]) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
