import json
import unicodedata

import pytest

from keras_sam.features.rules import default_rules
from keras_sam.features.tokenizer import Spelling
from tests.features.helpers import bert_rules, make_tokenizer, split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Smith came. Mrs. Lee left.", "dr. smith came . | mrs. lee left ."),
        ("J. K. Rowling and I. Then", "j. k. rowling and i . | then"),
        ("3.5 stars, 4/5 or .5 at 7:30", "3.5 stars , 4/5 or .5 at 7:30"),
        ("Only $4.99. Or 1,200!", "only $ 4.99 . | or 1,200 !"),
        ("Fruit, e.g. figs, at 9 a.m. daily", "fruit , e.g. figs , at 9 a.m. daily"),
        ("See https://a.example/b?c=1&d=2. Now", "see https://a.example/b?c=1&d=2 . | now"),
        ("(www.example.de) or example.com.", "( www.example.de ) or example.com ."),
        ("Ask a.b@example.org. Ok", "ask a.b@example.org . | ok"),
        ("good.But good.Come", "good . | but good . | come"),
        ("Wow!!! What?! No!!!!", "wow !!! | what ?! | no !!! !"),
        ("Well... fine", "well ... | fine"),
        ('He said "Go." Then "No." "Why?"', 'he said " go . " | then " no . " | " why ? "'),
        ("(Really!) Yes!, she said", "( really ! ) | yes ! , she said"),
        ("Great! :) 😀 Next", "great ! :) 😀 | next"),
        ("Don't over-think 'it'", "don't over - think ' it '"),
        ("one\ntwo\r\n\r\nthree\rfour\u2028five", "one | two | three | four | five"),
        ("NA null 123 007", "na null 123 007"),
        ("<script>=SUM(A1)", "< script > = sum ( a1 )"),
        ("a <b and c> d", "a < b and c > d"),
        ("AT&T &nosuch; x", "at & t & nosuch ; x"),
        ("Très CHER, à Köln", "très cher , à köln"),
        ("Очень ХОРОШО, т.е. да. Нет", "очень хорошо , т.е. да . | нет"),
        ("طعام جيد، هل هو؟ نعم", "طعام جيد ، هل هو ؟ | نعم"),
        ("खाना अच्छा है। फिर", "खाना अच्छा है । | फिर"),
        ("맛이 좋다. 네", "맛이 좋다 . | 네"),
        ("很好吃。不贵！用iPhone", "很 好 吃 。 | 不 贵 ! | 用 iphone"),
        ("このラーメンは旨い。", "こ の ラーメン は 旨 い 。"),
        ("ไม่ดีมาก", "ไม่ ดี มา ก"),
        ("ok😀😀👍🏽🇫🇷👩\u200d🍳", "ok 😀 😀 👍🏽 🇫🇷 👩\u200d🍳"),
        ("1½ m²", "1 ½ m ²"),
        ("?! ...", "?! ..."),
        (" \n\t<br>", ""),
    ],
)
def test_splits_as_a_reader_would_with_or_without_capitals(text, expected):
    assert split(text) == split(text.lower()) == expected


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        ("good<br /><BR>bad&lt;br /&gt;so", "good\nbad\nso"),
        ('<p class="x y">a <a href=/b>link</a>.</p>', "a link."),
        ("fish &amp; chips &amp;quot;caf&eacute;&quot;", 'fish & chips "café"'),
        ("it&#39;s it&#x2019;s it&#146;s&nbsp;ok", "it's it's it's ok"),
        ("“it’s” ‘so’…", "\"it's\" 'so'..."),
        ("a\u00a0b\u202fc\u3000d\u200be\x00f", "a b c d e f"),
        ("\ufeffsoft\u00adware ❤\ufe0f", "software ❤"),
        (unicodedata.normalize("NFD", "Café VIỆT Й が 한글 ᾄ İ"), "café việt й が 한글 ᾄ i"),
        ("ＡＢ１ ﬁne ｶﾞｽ 𝐁𝐢𝐠", "ab1 fine ガス big"),
        ("ΟΔΟΣ", "οδος"),
        ("The end.\r\n", "The end."),
        ("lone\ud800surrogate", "lone surrogate"),
    ],
)
def test_odd_spellings_give_the_tokens_of_the_plain_one(odd, plain):
    assert split(odd) == split(plain)
    tokenizer = make_tokenizer(*dict.fromkeys(split(plain).split()))
    ids = tokenizer.encode([odd, plain]).grid()
    assert (ids[0] == ids[1]).all()
    assert 1 not in ids


def test_paper_cleaning_drops_punctuation_and_single_characters():
    assert split("A 1 star meal, I think!!! :) Don't go. 好吃", paper=True) == (
        "star meal think | don't go | 好 吃"
    )


def test_wordpiece_takes_the_longest_match_or_leaves_the_word_unknown():
    pieces = ("un", "unk", "##ind", "##kind", "##ly", "##l", ".")
    assert split("Unkindly. unkx", *pieces, wordpiece=True) == "unk ##ind ##ly . | unkx"
    encoded = make_tokenizer(*pieces, wordpiece=True).encode(["Unkindly. unkx"])
    assert encoded.ids.tolist() == [3, 4, 6, 8, 1]


def test_bert_rules_strip_accents_and_part_punctuation_but_keep_the_sentences():
    assert split("Dr. Café don't 3.5!! 한", rules=bert_rules, wordpiece=True) == (
        "dr . cafe don ' t 3 . 5 ! ! | \u1112\u1161\u11ab"
    )


def test_rules_are_small_json():
    saved = json.dumps(default_rules())
    assert json.loads(saved) == default_rules()
    assert len(saved) < 80_000


def test_turkish_capitals_match_their_small_letters():
    spell = Spelling(default_rules()).normalise
    assert spell("SICAK İÇECEK") == spell("sıcak içecek")
