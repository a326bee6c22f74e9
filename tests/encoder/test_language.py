import pytest

from keras_sam.features.encoder.fetch import ENGLISH, MULTILINGUAL
from keras_sam.features.encoder.language import default_encoder

MESSAGES = ["where is my parcel", "Card declined again", "pls call me back", "Reset my password"]
SPANISH = ["dónde está mi paquete", "no funciona la tarjeta", "quiero hablar con alguien"]
ENGLISH_TABLES = {
    "short": [*MESSAGES, "ok", "thx", "no"],
    "jargon": [
        "NPE in getUser() after OAuth2 refresh",
        "k8s pod OOMKilled",
        "pt c/o SOB, hx COPD",
        "502 from nginx on /api/v2",
        "segfault in libssl",
        "bump deps, fix lint",
        "SSO redirect loop",
        "cron job stuck",
    ],
    "titles": ["Cozy 2BR in Bushwick", "USB-C hub 7-in-1", "Mug, 12 oz", "LED lamp", "Sofa"],
    "tweets": ["@jose_maria lol u ok?? 😂😂 #viernes", "omg sooo good https://t.co/aZ9kQ", "smh"],
    "a few others": MESSAGES * 25 + SPANISH,
    "no words": ["", "12345", "😀", "?!"],
    "nothing": [],
}
OTHER_TABLES = {
    "spanish": SPANISH,
    "german": ["Paket nicht angekommen", "Bitte um Rückruf", "Karte gesperrt"],
    "dutch": ["waar is mijn pakket", "het werkt niet meer", "graag mijn geld terug"],
    "indonesian": ["paket saya belum sampai", "tolong kembalikan uang saya", "barang rusak"],
    "swahili": ["kifurushi changu kiko wapi", "nataka kurudishiwa pesa zangu"],
    "one chinese character": ["好", "慢", "差"],
    "russian with brands": ["iPhone не заряжается", "где мой заказ", "Samsung сломался"],
    "a tenth, at the end": MESSAGES * 900 + SPANISH * 133,
    "a tenth in chinese": MESSAGES * 9 + ["快递太慢了", "我要退款", "App打不开", "密码忘了"],
}


@pytest.mark.parametrize("table", ENGLISH_TABLES)
def test_english_gets_the_english_encoder(table):
    assert default_encoder(ENGLISH_TABLES[table]) == ENGLISH


@pytest.mark.parametrize("table", OTHER_TABLES)
def test_other_text_gets_the_multilingual_encoder(table):
    assert default_encoder(OTHER_TABLES[table]) == MULTILINGUAL
