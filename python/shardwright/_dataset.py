"""A compiled dataset and its vocabularies."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import operator
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from . import _native
from ._encoding import Text, encode_padded, encode_rows
from ._errors import DataError, UsageError
from ._loader import Loader
from ._notebook import summary_html

# NumPy is imported on first use, so that the command starts without it.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from scipy.sparse import csr_matrix

    from ._inputs import ArrowStream

StrPath: TypeAlias = str | os.PathLike[str]


def open(path: StrPath) -> Dataset:
    """Open a compiled dataset. Only its manifest is read."""
    return Dataset(path)


class Dataset:
    """A compiled dataset. It keeps the rows that it had when it was opened, whatever is appended later.

    It pickles as its path and its manifest, and refuses to unpickle if the folder holds another dataset.
    """

    def __init__(self, path: StrPath) -> None:
        path = os.fspath(path)
        self.__setstate__((path if "://" in path else os.path.join(os.getcwd(), path), None))

    def __getstate__(self) -> tuple[str, str]:
        return self._path, self._native.manifest_json()

    def __setstate__(self, state: tuple[str, str | None]) -> None:
        self._path, manifest = state
        self._native = _native.Dataset(self._path, manifest)
        self._encoder = _native.Encoder(self._native)

    @property
    def path(self) -> str:
        """Its folder, as an absolute path or a URL."""
        return self._path

    # A manifest of very many shards takes seconds to parse, and a loader does not need it.
    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        """What it holds and how it was made, as `_meta/manifest.json` says."""
        parsed: dict[str, Any] = json.loads(self._native.manifest_json())
        return parsed

    @property
    def splits(self) -> dict[str, int]:
        """The number of rows in each split, the training split first."""
        return dict(self._native.splits())

    def summary(self) -> str:
        """What `shardwright compile` prints."""
        return self._native.summary()

    def classes(self, column: str = "label") -> list[str] | None:
        """The names of a label's classes in id order, or None if they have no names."""
        names = self.manifest["classes"].get(self._column(column).get("ids", column))
        return None if names is None else list(names)

    def num_ids(self, column: str | None = None) -> int:
        """One more than a column's greatest possible id: the size of its embedding table or output layer."""
        record, manifest = self._column(column), self.manifest
        name = record["name"]
        if vocabulary := manifest["vocabularies"].get(record.get("ids")):
            return int(vocabulary["size"])
        if classes := self.classes(name):
            return len(classes)
        ranges = [split["labels"][name] for split in manifest["splits"].values() if name in split["labels"]]
        if ranges:
            return max(int(found["greatest"]) for found in ranges) + 1
        field: dict[str, Any] = next((f for f in manifest["recipe"]["fields"] if f["name"] == name), {})
        if "hash" in field.get("ids", {}):
            return int(field["ids"]["hash"]) + 1
        if size := manifest["tokenizers"].get(field.get("tokenizer"), {}).get("size"):
            return int(size)
        raise UsageError(f"column {name!r} does not hold ids")

    def vocabulary(self, column: str | None = None) -> Vocabulary:
        """The tokens behind a column's ids, or a vocabulary by its name."""
        return Vocabulary(self, column or self._column(None)["name"])

    def embeddings(self) -> NDArray[np.float32]:
        """The pretrained vectors, row i for id i. Changing the array does not change the file."""
        import numpy as np

        # NumPy maps only local files, and a mapping outlives its file's name.
        with tempfile.NamedTemporaryFile() if "://" in self._path else contextlib.nullcontext() as copy:
            path = self._native.embeddings_path(copy.name if copy else None)
            return np.asarray(np.load(path, mmap_mode="c"))

    @overload
    def encode(
        self, texts: Iterable[Text] | ArrowStream, column: str | None = None, *, pad: Literal[False] = False
    ) -> list[NDArray[np.int32]]: ...

    @overload
    def encode(
        self,
        texts: Iterable[Text] | ArrowStream,
        column: str | None = None,
        *,
        pad: Literal[True, "left", "right"],
    ) -> dict[str, NDArray[np.int32]]: ...

    def encode(self, texts: Any, column: str | None = None, *, pad: bool | str = False) -> Any:
        """The ids that training saw for each text, or for each row of a frame.

        A text is a string, a sequence with a cell for each source column, or a mapping from those columns.
        `column` picks another output column, such as `pair_ids`. With `pad`, the result is one batch: a dict
        of `input_ids`, `attention_mask` and any other inputs of the model, as wide as the longest row.
        """
        if pad:
            return encode_padded(self._encoder, self.manifest, texts, column, pad)
        return [ids for (ids,) in encode_rows(self._encoder, texts, [] if column is None else [column])]

    def to_scipy(
        self, split: str = "train", column: str | None = None, label: str | None = None
    ) -> tuple[csr_matrix, NDArray[Any] | None]:
        """How often each id occurs in each row, and the rows' labels, both in input order. It needs SciPy.

        The labels are None if the dataset has none. Multi-label rows have a 0 or 1 for each class.
        """
        from ._sparse import count_matrix

        return count_matrix(self, split, column, label)

    def loader(
        self,
        split: str = "train",
        batch_size: int | None = None,
        *,
        batch_tokens: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        shuffle_buffer: int | str | None = None,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        columns: Sequence[str] | None = None,
        pad: Literal["left", "right"] | None = None,
        max_length: int | None = None,
        attention_mask: bool = False,
        flat: bool = False,
        multi_hot: bool = False,
        causal_lm: bool = False,
        prefetch: int | None = None,
    ) -> Loader:
        """Batches of a split, each from one bucket. Over all ranks, an epoch holds every row once.

        Args:
            batch_size: Rows in a batch, on each rank; 32 by default.
            batch_tokens: Instead, as many rows as fit in this many ids at their bucket's length.
            shuffle: Mix buckets, shards and rows, as `seed` and `epoch` decide.
            shuffle_buffer: The bytes of rows that are shuffled together; "256MiB" by default.
            drop_last: Leave out each bucket's last step if it is short.
            columns: The stored columns to load; all by default.
            pad: Where to pad; by default as the shards are padded, or else on the right.
            max_length: Keep only the first so many ids of each sequence.
            attention_mask: Add a mask, 1 for an id and 0 for padding.
            flat: Lay rows end to end without padding, and add `offsets`, for `EmbeddingBag`.
            multi_hot: Give multi-label rows as a float32 0 or 1 for each class.
            causal_lm: Add `labels` and `position_ids`, which keep packed documents apart.
            prefetch: Batches made ahead of their use; 8 by default.
        """
        options = {name: value for name, value in locals().items() if name not in ("self", "split")}
        return Loader(self, split, options)

    def _open_loader(self, split: str, options: dict[str, Any]) -> _native.Loader:
        return _native.Loader(self._native, split, options)

    def _column(self, name: str | None) -> dict[str, Any]:
        """The manifest's record of a column; by default of the first text column."""
        columns: dict[str, dict[str, Any]] = {column["name"]: column for column in self.manifest["columns"]}
        name = name or next(f["name"] for f in self.manifest["recipe"]["fields"] if f["kind"] == "text")
        if name in columns:
            return columns[name]
        known = _native.printable(", ".join(columns))
        raise UsageError(f"there is no column {name!r}; the dataset's are {known}")

    def _target(self) -> dict[str, Any] | None:
        """The manifest's record of the first label that a whole row has, features apart."""
        features = {field["name"] for field in self.manifest["recipe"]["fields"] if field.get("feature")}
        labels = (it for it in self.manifest["columns"] if it.get("role") in ("label", "multi-label"))
        return next((it for it in labels if it["name"] not in features), None)

    def _repr_html_(self) -> str:
        return summary_html(self)

    def __repr__(self) -> str:
        return f"<shardwright.Dataset {self._path!r}, rows {self.splits}>"


def _reopen(path: str, fingerprint: str) -> Dataset:
    """Unpickles a dataset that the first release pickled. Those pickles name this function, so it must stay."""
    dataset = Dataset(path)
    if hashlib.sha256(dataset._native.manifest_json().encode()).hexdigest() != fingerprint:
        raise DataError(f"{_native.printable(path)}: the dataset has changed since it was pickled")
    return dataset


class Vocabulary:
    """Tokens in id order. An n-gram is its tokens joined by single spaces."""

    def __init__(self, dataset: Dataset, column: str) -> None:
        self._dataset, self._column = dataset, column
        self._size = dataset._native.vocabulary_size(column)

    def id(self, token: str) -> int | None:
        """The id of a token, or None if it has none of its own."""
        return self._dataset._native.token_to_id(self._column, token)

    def __getitem__(self, id: int) -> str:
        if not 0 <= operator.index(id) < self._size:
            raise IndexError(f"no token has the id {id}")
        # A subword tokenizer may leave gaps among its ids.
        return self._dataset._native.id_to_token(self._column, id) or ""

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        return (self[id] for id in range(self._size))

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and self.id(token) is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self._dataset, self._column)
