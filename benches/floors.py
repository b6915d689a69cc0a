"""Measures what a compile of the IMDB pair would take if new words, or the allocator's spare memory, cost nothing."""

import argparse
from pathlib import Path

from measure import alternate, compile_command, imdb_pair, print_table, scratch
from scaling import HASH

COPIES = 5


def repeated(pair: Path) -> Path:
    """Every copy but the first finds its words in the cache, and its n-grams in the vocabulary."""
    copies, text = pair.with_name("repeated.csv"), pair.read_bytes()
    with copies.open("wb") as out:
        out.writelines([text] * COPIES)
    return copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, rows = parser.parse_args().runs, []
    with scratch() as folder:
        pair = imdb_pair(Path(folder))
        copies = repeated(pair)
        for name, flags in [("hashing", HASH), ("vocabulary", ()), ("`--min-count 2`", ("--min-count", "2"))]:
            commands = {
                "once": compile_command(pair, *flags),
                "repeated": compile_command(copies, *flags),
                "purged": ["env", "MIMALLOC_PURGE_DELAY=0", *compile_command(pair, *flags)],
            }
            once, often, purged = alternate(commands, runs).values()
            further = (often.seconds - once.seconds) / (COPIES - 1)
            seconds = (f"{seconds:.2f}" for seconds in (once.seconds, further, purged.seconds))
            rows.append([name, *seconds, f"{once.peak_mib:.0f}", f"{purged.peak_mib:.0f}"])
    print_table(["", "Seconds", "A further copy", "Purging at once", "Peak MiB", "Peak, purging"], rows)


if __name__ == "__main__":
    main()
