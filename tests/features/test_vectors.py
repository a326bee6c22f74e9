import bz2
import gzip
import lzma
import pickle
import zipfile

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.features.vectors import (
    embedding_matrix,
    known_words,
    load_vectors,
    subject_vectors,
    train_vectors,
)

pytestmark = pytest.mark.filterwarnings("error::keras_sam.errors.KerasSamWarning")
TABLE = {"new york": [0.5, -1.0], "Café": [2.0, 0.25], "7": [0.0, 3.0], "route 66": [1.0, 1.0]}
LINES = "".join(f"{word} {x} {y}\n" for word, (x, y) in TABLE.items())


def keyed(table):
    vectors = KeyedVectors(2)
    vectors.add_vectors(list(table), np.array(list(table.values()), np.float32))
    return vectors


def as_table(vectors):
    return {word: vectors[word].tolist() for word in vectors.index_to_key}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES.encode()),
        ("header.vec", f"4 2\n{LINES}".replace("\n", " \n").encode()),
        ("windows.txt", f"{LINES}\n".replace("\n", "\r\n").encode("utf-8-sig")),
        ("repeated.txt", f"{LINES}7 9.0 9.0".encode()),
        ("glove.txt.gz", gzip.compress(LINES.encode())),
        ("glove.xz", lzma.compress(LINES.encode())),
        ("header.bz2", bz2.compress(f"4 2\n{LINES}".encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reads_text_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert as_table(load_vectors(tmp_path / name)) == TABLE


def test_reads_a_zip_of_one_file_and_lists_several(tmp_path):
    path = tmp_path / "vectors.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("small.txt", LINES)
    assert as_table(load_vectors(path)) == TABLE
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("large.txt", LINES)
    with pytest.raises(KerasSamError, match=r"small\.txt, large\.txt"):
        load_vectors(path)


@pytest.mark.parametrize("name", ["word2vec.bin", "word2vec.bin.gz", "gensim.kv"])
def test_reads_binary_files(tmp_path, name):
    table, path = {"tea": [0.1, -1.3], "Café": [2.0, 0.25]}, str(tmp_path / name)
    vectors = keyed(table)
    if name == "gensim.kv":
        vectors.save(path)
    else:
        vectors.save_word2vec_format(path, binary=True)
    assert as_table(load_vectors(path)) == as_table(vectors)
    assert load_vectors(vectors) is vectors


def test_fasttext_gives_unseen_words_their_subwords(tmp_path):
    model = FastText([["tasty", "meal"]], vector_size=4, min_count=1, bucket=50, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    matrix, found = embedding_matrix(["", "[UNK]", "tastier"], load_vectors(tmp_path / "model.bin"))
    np.testing.assert_allclose(matrix[2], model.wv["tastier"], atol=1e-6)
    assert found.tolist() == [False, False, True]


@pytest.mark.parametrize("header", ["", "5 2\n"])
@pytest.mark.parametrize("line", ["tea 0.1", "tea 0.1 x", "tea 0.1 0.2 0.3", "tea nan 0.1"])
@pytest.mark.parametrize("place", [0, 3])
def test_names_a_bad_line(tmp_path, header, line, place):
    lines = LINES.splitlines()
    lines.insert(place, line)
    (tmp_path / "bad.txt").write_bytes((header + "\n".join(lines)).encode())
    with pytest.raises(KerasSamError, match=rf"bad\.txt, line {place + 1 + bool(header)}: .*tea"):
        load_vectors(tmp_path / "bad.txt")


@pytest.mark.parametrize(
    "content", [b"", b"0 2\n", b"just words\n", b"9 2\ntea \x00\x00\x80", pickle.dumps([1])]
)
def test_refuses_other_files_by_name(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(KerasSamError, match="other"):
        load_vectors(tmp_path / "other")


def test_warns_of_a_file_shorter_than_its_header(tmp_path):
    (tmp_path / "cut.vec").write_bytes(f"9 2\n{LINES}".encode())
    with pytest.warns(KerasSamWarning, match="announces 9 vectors but holds 4"):
        load_vectors(tmp_path / "cut.vec")


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin", "vectors"])
def test_only_a_file_named_as_gensims_is_unpickled(tmp_path, name):
    class Trace:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / name).write_bytes(pickle.dumps(Trace()))
    with pytest.raises(KerasSamError, match=r"\.kv if gensim saved it"):
        load_vectors(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_only_a_download_name_is_downloaded(monkeypatch, capsys):
    def download(name):
        print("progress")
        if name != "glove-twitter-25":
            raise OSError("no route")
        return keyed(TABLE)

    monkeypatch.setattr("gensim.downloader.load", download)
    assert as_table(load_vectors("glove-twitter-25")) == TABLE
    assert not capsys.readouterr().out
    with pytest.raises(KerasSamError, match=r"could not download.*no route"):
        load_vectors("glove-twitter-50")
    with pytest.raises(KerasSamError, match=r"no vector file at glove\.txt"):
        load_vectors("glove.txt")


def test_trained_vectors_repeat_and_group_words_by_context():
    topics = [[f"{topic}{number}" for number in range(20)] for topic in "ab"]
    generator = np.random.default_rng(0)
    sentences = [generator.choice(topic, 8).tolist() for topic in topics * 500]
    first, again, other = (train_vectors(sentences, 8, seed, epochs=8) for seed in (1, 1, 2))
    assert as_table(first) == as_table(again) != as_table(other)
    assert first.similarity("a1", "a2") > first.similarity("a1", "b1") + 0.3
    with pytest.raises(KerasSamError, match="no words"):
        train_vectors([[]], 8, seed=0)


def test_known_words_are_in_normal_form():
    vectors = keyed({"Cafe\u0301": [1, 0], "It’s": [0, 1]})
    assert known_words(vectors) == {"café", "it's"}


def test_matrix_matches_case_and_falls_back():
    table = {"Tea": [9, 9], "tea": [1, 2], "Oslo": [3, 4], "OSLO": [9, 9], "do": [2, 0]}
    vectors = keyed(table | {"n't": [0, 4], "dr": [5, 5], "!": [6, 0]})
    vocabulary = ["", "[UNK]", "tea", "oslo", "don't", "oslo's", "dr.", "!!!", "zzz"]
    matrix, found = embedding_matrix(vocabulary, vectors, seed=3)
    assert matrix.dtype == np.float32
    assert found.tolist() == [False, False, *[True] * 6, False]
    assert matrix[found].tolist() == [[1, 2], [3, 4], [1, 2], [3, 4], [5, 5], [6, 0]]
    assert not matrix[0].any()
    assert 0 < np.abs(matrix[[1, 8]]).min() <= np.abs(matrix[[1, 8]]).max() < 1.5
    assert (matrix == embedding_matrix(vocabulary, vectors, seed=3)[0]).all()
    assert (matrix[8] != embedding_matrix(vocabulary, vectors, seed=4)[0][8]).all()


SUBJECTS = {"review": [2, 0], "count": [0, 2], "user": [4, 2], "age": [-1, 3]}


def test_subjects_are_the_mean_of_their_words():
    names = ["review_count", "userAge", "AGECount2", "user.review", "x1"]
    subjects = subject_vectors(names, keyed(SUBJECTS), descriptions={"x1": "The age"})
    assert subjects.dtype == np.float32
    assert subjects.tolist() == [[1, 1], [1.5, 2.5], [-0.5, 2.5], [3, 1], [-1, 3]]


def test_unknown_and_colliding_names_get_seeded_directions_and_one_warning():
    names = ["review_count", "zzz", "countReview"]
    with pytest.warns(KerasSamWarning, match=': "zzz", "countReview"') as caught:
        subjects = subject_vectors(names, keyed(SUBJECTS), seed=5)
    assert len(caught) == 1
    assert subjects[0].tolist() == [1, 1]
    np.testing.assert_allclose(np.linalg.norm(subjects[1:], axis=1), 1, rtol=1e-6)
    assert (subjects[1:] == subject_vectors(names[1:], None, dim=2, seed=5)).all()
    assert (subjects[1:] != subject_vectors(names[1:], None, dim=2, seed=6)).all()
    with pytest.raises(KerasSamError, match="vectors or dim"):
        subject_vectors(names, None)
