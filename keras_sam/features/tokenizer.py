"""Text to sentences of token ids, by frozen rules.

This file needs only NumPy, because TFLite folders carry a copy of it. The TensorFlow graph has a
twin that reads the same rules, and the two must agree on every string of bytes.

After markup is blanked, every rule looks at one chunk (a run without ASCII white space), so each
distinct chunk is worked out once. A token is then one code, `id << KIND_BITS | kind`, and sentences
follow from the kinds by array arithmetic. Id 0 marks a token that only guides the splitting.
"""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Rules = dict[str, Any]
RULES_VERSION = 1
PADDING, UNKNOWN = "", "[UNK]"
LINE_BREAK = "\x1e"  # Stands for a line end, and is not white space itself.
CONTINUATION = "##"
LONGEST_WORD = 100  # Bytes; a longer word is never learnt or cut into pieces.
LONGEST_FOLD = 3
CUT_WORD = r"[^ \t\r\n]{1,64}"  # What goes on each side of the byte cap's cut.
# A sentence starts at a BREAK, or at a WORD that follows a STOP and any CLOSERs.
WORD, STOP, CLOSER, COMMA, BREAK = range(5)
KIND_BITS = 3

_CACHE_ENTRIES = 250_000
_BLOCK_BYTES = 1 << 19
_SPACED_BREAK = f" {LINE_BREAK} ".encode()
_CHUNK = re.compile(r"[^ \t\r\n\v\f]+|[\r\n]")


class Token(NamedTuple):
    """`text[start:end]` is the word as written; `word` is its normal form, or one piece of that."""

    id: int
    start: int
    end: int
    word: str


class Encoded(NamedTuple):
    """A batch without padding. `lost` counts each document's tokens that the caps cut."""

    ids: np.ndarray
    sentence_lengths: np.ndarray
    sentence_counts: np.ndarray
    lost: np.ndarray

    def grid(self) -> np.ndarray:
        """The ids as `(batch, sentences, words)`, padded on the right with 0."""
        counts, lengths = self.sentence_counts, self.sentence_lengths
        height, width = counts.max(initial=1), lengths.max(initial=1)
        rows = index_ranges(np.arange(len(counts)) * height, counts)
        grid = np.zeros((len(counts), height, width), np.int32)
        grid.reshape(-1)[index_ranges(rows * width, lengths)] = self.ids
        return grid


class Spelling:
    """The rules' tables and patterns, unpacked; gives a chunk its normal form."""

    def __init__(self, rules: Rules) -> None:
        if rules["version"] > RULES_VERSION:
            raise ValueError("These splitting rules come from a newer keras-sam. Upgrade it.")
        self._rules = rules
        named = (entry.split("=") for entry in rules["entities"].split())
        self.entities = {name: int(code, 16) for name, code in named}
        numbered = "#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}"
        self.entity = re.compile(f"&(?:amp;)*({'|'.join([numbered, *self.entities])});")
        self.folds = {code: chr(code) for code in range(128)}
        for run in rules["folds"].split():
            first, count, step, *target = (int(part, 16) for part in re.findall("[^:,]+", run))
            for offset in range(count):
                self.folds[first + offset] = "".join(chr(part + step * offset) for part in target)
        triples = rules["compositions"]
        self.compositions = {triples[i : i + 2]: triples[i + 2] for i in range(0, len(triples), 3)}
        for code in range(0xAC00, 0xD7A4):
            head, tail = divmod(code - 0xAC00, 28)
            jamo = chr(0x1100 + head // 21) + chr(0x1161 + head % 21)
            last = chr(0x11A7 + tail) if tail else ""
            if rules["hangul"] == "split":
                self.folds[code] = jamo + last
            else:
                self.compositions[chr(code - tail) + last if tail else jamo] = chr(code)
        marks = "".join(sorted({pair[1] for pair in self.compositions}))
        self._needs_care = re.compile(f"[&{marks}]").search
        self._units = re.compile(f"{self.entity.pattern}|.", re.DOTALL).finditer

    def pattern(self, name: str) -> str:
        return re.sub(r"\[:([a-z]+):\]", lambda m: self._rules["classes"][m[1]], self._rules[name])

    def normalise(self, chunk: str) -> str:
        folded = chunk.translate(self.folds)
        return self.align(chunk)[0] if self._needs_care(folded) else folded

    def align(self, chunk: str) -> tuple[str, list[list[int]]]:
        """The normal form, and the span of `chunk` behind each of its characters."""
        normal: list[str] = []
        spans: list[list[int]] = []
        for unit in self._units(chunk):
            folded = (self._unescape(unit[1]) if unit[1] else unit[0]).translate(self.folds)
            if spans and not folded:
                spans[-1][1] = unit.end()
            for character in folded:
                if normal and (joined := self.compositions.get(normal[-1] + character)):
                    normal[-1], spans[-1][1] = joined, unit.end()
                else:
                    normal.append(character)
                    spans.append([unit.start(), unit.end()])
        return "".join(normal), spans

    def _unescape(self, name: str) -> str:
        if name[0] != "#":
            return chr(self.entities[name])
        code = int(name[2:], 16) if name[1] in "xX" else int(name[1:])
        return "\ufffd" if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


class Tokenizer:
    """Splits documents into at most `max_sentences` sentences of at most `max_words` ids."""

    def __init__(
        self,
        rules: Rules,
        vocabulary: Sequence[str] = (PADDING, UNKNOWN),
        *,
        max_sentences: int,
        max_words: int,
        max_bytes: int,
        wordpiece: bool = False,
        paper: bool = False,
    ) -> None:
        self.rules, self.vocabulary = rules, list(vocabulary)
        self.max_sentences, self.max_words, self.max_bytes = max_sentences, max_words, max_bytes
        self.wordpiece, self.paper = wordpiece, paper
        self.last_sentences = 0 if paper else max_sentences // 2  # Kept from a long text's end.
        self.spelling = Spelling(rules)
        ids = {word: index for index, word in enumerate(self.vocabulary)}
        lemmas = rules.get("lemmas", {}).items()
        self.ids = ids | {form: ids[lemma] for form, lemma in lemmas if lemma in ids}
        self._token, self._minor, self._apart, self._block, self._inline = (
            re.compile(self.spelling.pattern(name), re.ASCII)
            for name in ("token", "minor", "apart", "block_markup", "inline_markup")
        )
        kinds = [self.spelling.pattern(name) for name in ("stop", "closer", "comma")]
        self._kind = re.compile("|".join(f"({kind})" for kind in [*kinds, LINE_BREAK]), re.ASCII)
        self._quotes = set(rules["quotes"])
        self._chunk_codes, self._word_codes = Memo(self._code_chunk), Memo(self._code_word)

    def to_config(self) -> dict[str, Any]:
        names = ("rules", "vocabulary", "max_sentences", "max_words", "max_bytes", "wordpiece")
        return {name: getattr(self, name) for name in (*names, "paper")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Tokenizer":
        return cls(**config)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_config, (self.to_config(),)

    def encode(self, texts: Iterable[str | bytes]) -> Encoded:
        blocks = map(self._encode_block, self.code_blocks(texts, self._chunk_codes))
        return Encoded(*map(np.concatenate, zip(*blocks, strict=True)))

    def locate(self, text: str) -> list[list[Token]]:
        """The sentences that `encode` gives, with each token's place in `text`."""
        head, tail = self._cap(_utf8(text))
        visible = self._blank_markup(head if tail is None else f"{head}\n{tail}")
        codes, tokens = [BREAK], [Token(0, 0, 0, "")]
        for chunk in _CHUNK.finditer(visible):
            at = chunk.start() + (len(text) - len(visible) if chunk.start() > len(head) else 0)
            normal, spans = self.spelling.align(chunk[0])
            for place, word in enumerate(self._token.finditer(normal)):
                start, end = at + spans[word.start()][0], at + spans[word.end() - 1][1]
                word_codes = self.codes(word[0], opens_chunk=place == 0)
                codes += word_codes
                for code, piece in zip(word_codes, self.pieces(word[0]) or [""], strict=True):
                    tokens.append(Token(code >> KIND_BITS, start, end, piece))
        kept, lengths, _, _ = self.arrange(np.array(codes), np.array([len(codes)]))
        rows = np.split(kept, np.cumsum(lengths))[:-1]
        return [[tokens[index] for index in row] for row in rows]

    def chunks(self, text: str | bytes) -> list[bytes]:
        """The runs between white space, after the byte cap and without markup."""
        data = _utf8(text)
        if len(data) > self.max_bytes or b"<" in data or b"&lt;" in data:
            parts = (part for part in self._cap(data) if part is not None)
            data = self._blank_markup("\n".join(parts)).encode()
        data = data.replace(b"\n", _SPACED_BREAK).replace(b"\r", _SPACED_BREAK)
        return (_SPACED_BREAK + data).split()

    def words(self, chunk: bytes) -> list[str]:
        return self._token.findall(self.spelling.normalise(chunk.decode(errors="replace")))

    def parts(self, word: str) -> list[str]:
        """What is looked up for a word: nothing if it is dropped, and usually just itself."""
        if word == LINE_BREAK or (self.paper and self._minor.fullmatch(word)):
            return []
        if self._apart.pattern:
            return [part for part in self._apart.sub(r" \g<0> ", word).split(" ") if part]
        return [word]

    def pieces(self, word: str) -> list[str]:
        """One string for each id that the word gets. An unknown word stands for itself."""
        parts = self.parts(word)
        if not self.wordpiece:
            return parts
        return [piece for part in parts for piece in self._longest_matches(part)]

    def _longest_matches(self, word: str) -> list[str]:
        if len(word.encode()) > LONGEST_WORD:
            return [word]
        pieces, start, end = [], 0, len(word)
        while start < end:
            piece = (CONTINUATION if start else "") + word[start:end]
            if piece in self.ids:
                pieces.append(piece)
                start, end = end, len(word)
            else:
                end -= 1
        return pieces if start == len(word) else [word]

    def codes(self, word: str, opens_chunk: bool = False) -> list[int]:
        match = None if opens_chunk and word in self._quotes else self._kind.fullmatch(word)
        kind = (match and match.lastindex) or WORD
        first, *rest = [self.ids.get(piece, 1) for piece in self.pieces(word)] or [0]
        return [first << KIND_BITS | kind] + [index << KIND_BITS | CLOSER for index in rest]

    def _code_word(self, word: str, opens_chunk: bool = False) -> bytes:
        codes = self.codes(word, opens_chunk)
        return struct.pack(f"{len(codes)}i", *codes)

    def _code_chunk(self, chunk: bytes) -> bytes:
        words = self.words(chunk)
        codes = list(map(self._word_codes.__getitem__, words))
        if words and words[0] in self._quotes:
            codes[0] = self._code_word(words[0], opens_chunk=True)
        return b"".join(codes)

    def _cap(self, data: bytes) -> tuple[str, str | None]:
        """The whole text, or the start and the end of a giant one, less any word cut in two."""
        if len(data) <= self.max_bytes:
            return data.decode(errors="replace"), None
        half = self.max_bytes // 2
        head, tail = data[:half].decode(errors="replace"), data[-half:].decode(errors="replace")
        return re.sub(rf"{CUT_WORD}\Z", "", head), re.sub(f"^{CUT_WORD}", "", tail)

    def _blank_markup(self, text: str) -> str:
        text = self._block.sub(lambda tag: "\n".ljust(len(tag[0])), text)
        return self._inline.sub(lambda tag: " " * len(tag[0]), text)

    def code_blocks(
        self, texts: Iterable[str | bytes], chunk_codes: "Memo"
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Some texts at a time: their chunks' codes, then each text's count of codes and bytes."""
        look_up = chunk_codes.__getitem__
        block, sizes, text_bytes = bytearray(), [], []
        for text in texts:
            data = _utf8(text)
            codes = b"".join(map(look_up, self.chunks(data)))
            block += codes
            sizes.append(len(codes) // 4)
            text_bytes.append(len(data))
            if len(block) > _BLOCK_BYTES:
                yield np.frombuffer(block, np.int32), *np.array([sizes, text_bytes], np.int64)
                block, sizes, text_bytes = bytearray(), [], []
        yield np.frombuffer(block, np.int32), *np.array([sizes, text_bytes], np.int64)

    def _encode_block(self, block: tuple[np.ndarray, ...]) -> Encoded:
        codes, code_counts, text_bytes = block
        kept, lengths, counts, lost = self.arrange(codes, code_counts)
        # Bytes past the cap are never read, so their tokens are estimated from those that were.
        unread = np.maximum(text_bytes / self.max_bytes - 1, 0)
        lost = (lost + np.ceil(unread * code_counts)).astype(np.int64)
        ids = codes[kept] >> KIND_BITS
        return Encoded(ids, lengths.astype(np.int32), counts.astype(np.int32), lost)

    def arrange(self, codes: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The places of the codes kept, then sentence lengths, sentence counts and tokens cut."""
        kinds = codes & (1 << KIND_BITS) - 1
        firm = np.flatnonzero(kinds != CLOSER)
        kinds = kinds[firm]
        opens = kinds == BREAK
        opens[1:] |= (kinds[:-1] == STOP) & (kinds[1:] == WORD)
        real = np.flatnonzero(codes >= 1 << KIND_BITS)
        starts = np.searchsorted(real, firm[opens])
        lengths = np.append(starts, len(real))[1:] - starts
        documents = np.searchsorted(np.cumsum(sizes), firm[opens], side="right")
        read = np.bincount(documents, lengths, len(sizes))

        rows = np.minimum(lengths, 1) if self.paper else -(-lengths // self.max_words)
        skipped = index_ranges(np.zeros_like(rows), rows) * self.max_words
        starts, documents = np.repeat(starts, rows) + skipped, np.repeat(documents, rows)
        lengths = np.minimum(np.repeat(lengths, rows) - skipped, self.max_words)

        counts = np.bincount(documents, minlength=len(sizes))
        place = index_ranges(np.zeros_like(counts), counts)
        keep = place < self.max_sentences - self.last_sentences
        keep |= place >= counts[documents] - self.last_sentences
        starts, lengths, counts = starts[keep], lengths[keep], counts.clip(max=self.max_sentences)
        lost = read - np.bincount(documents[keep], lengths, len(sizes))
        return real[index_ranges(starts, lengths)], lengths, counts, lost


class Memo(dict[Any, bytes]):
    """A bounded cache whose hits cost one plain dictionary look-up."""

    def __init__(self, compute: Callable[[Any], bytes]) -> None:
        self._compute = compute

    def __missing__(self, key: Any) -> bytes:
        value = self._compute(key)
        if len(key) <= LONGEST_WORD:
            if len(self) >= _CACHE_ENTRIES:
                self.clear()
            self[key] = value
        return value


def _utf8(text: str | bytes) -> bytes:
    try:
        return text if isinstance(text, bytes) else text.encode()
    except UnicodeEncodeError as error:
        return re.sub("[\ud800-\udfff]", "\ufffd", error.object).encode()


def index_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each `arange(start, start + length)`, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
