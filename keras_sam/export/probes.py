"""Generated rows for an export's own check. No training text is kept, so none can leak."""

import numpy as np

from keras_sam.features.dates import DAY, PARTS
from keras_sam.features.numeric_scaler import NumericScaler
from keras_sam.layers import Preprocessor
from keras_sam.tables import Columns, read_features

ORDINARY_ROWS = 24
AWKWARD_TEXTS = (
    "",
    " \t\r\n",
    'Dr. Smith paid $3.50 at www.example.com, didn\'t he? "Yes!" (He did.) OK...',
    "First line\nSecond line<br />Third &amp; <b>last</b> &#233;",
    "Wow 😀😀 👍🏽 👩‍👩‍👧 ❤️",
    "这家餐厅很好。服务太慢了！また来ます。맛있어요",
    "CAFÉ cafe\u0301 Straße İstanbul ＦＵＬＬ ﬁne ΟΔΟΣ Привет مرحبا नमस्ते",
    "nul\x00byte zero\u200bwidth no\u00a0break \ufffd",
    "x" * 300,
)
_AWKWARD_NUMBERS = (np.nan, 0.0, -1.0, 1e18, -3e38, 1e-30)
_AWKWARD_DATES = ("", "2024-02-29T23:59:59", "1969-12-31", "1700-01-01", "2250-06-01T12:00:00")
_COMMON_WORDS = 5_000


def probe_rows(preprocessor: Preprocessor) -> Columns:
    """Ordinary rows of random known words, then awkward ones. The last is past every cap."""
    random, schema = np.random.default_rng(0), preprocessor.schema
    rows = ORDINARY_ROWS + len(AWKWARD_TEXTS) + 1
    table: dict[str, list] = {}
    for name in schema.text:
        table[name] = [*sample_texts(preprocessor), *AWKWARD_TEXTS, _giant_text(preprocessor)]
        table[name][:ORDINARY_ROWS] = random.permutation(table[name][:ORDINARY_ROWS]).tolist()
    if scaler := preprocessor.learnt.scaler:
        for index, name in enumerate(schema.numeric):
            usual = random.choice(usual_numbers(scaler, index), ORDINARY_ROWS)
            table[name] = [*usual, *np.resize(np.roll(_AWKWARD_NUMBERS, index), rows - len(usual))]
    for name, known in zip(schema.categorical, preprocessor.learnt.categories, strict=True):
        choices = ["", "never seen", *known[:ORDINARY_ROWS]]
        table[name] = [choices[(row + 2) % len(choices)] for row in range(rows)]
    for index, name in enumerate(schema.dates):
        assert scaler
        trend = usual_numbers(scaler, len(schema.numeric) + index * len(PARTS))
        moments = (random.choice(trend, ORDINARY_ROWS) * DAY).astype(np.int64).astype("M8[s]")
        awkward = np.resize(np.roll(_AWKWARD_DATES, index), rows - ORDINARY_ROWS)
        table[name] = [*moments.astype(str), *awkward]
    return read_features(table, schema)


def sample_texts(preprocessor: Preprocessor) -> list[str]:
    """Words drawn at random, the common ones most often, so that known n-grams turn up."""
    random = np.random.default_rng(0)
    words = preprocessor.vectorizer.get_vocabulary()[2:_COMMON_WORDS] or ["word"]
    odds = 1 / np.arange(5, len(words) + 5)

    def sentence() -> str:
        drawn = random.choice(len(words), random.integers(2, 15), p=odds / odds.sum())
        return " ".join(words[index] for index in drawn) + "."

    return [" ".join(sentence() for _ in range(1 + row % 5)) for row in range(ORDINARY_ROWS)]


def usual_numbers(scaler: NumericScaler, column: int) -> np.ndarray:
    """The column's inner quantiles, on the raw scale."""
    values = np.array(scaler.quantiles[column][1:-1])
    if not scaler.logarithm:
        return values
    logarithms = values * scaler.deviation[column] + scaler.mean[column]
    distances = np.sign(logarithms) * np.expm1(np.abs(logarithms))
    return scaler.origin[column] + distances * scaler.unit[column]


def _giant_text(preprocessor: Preprocessor) -> str:
    text = " ".join(sample_texts(preprocessor)) + " "
    return text * (preprocessor.vectorizer.tokenizer.max_bytes // len(text) + 1)
