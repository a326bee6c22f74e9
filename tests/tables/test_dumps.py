"""Synthetic files in the layouts of the public dumps."""

import gzip
import json

import pytest

from keras_sam.errors import KerasSamWarning
from keras_sam.tables import Roles, load_examples, open_table


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def review(business, **more):
    return {
        "review_id": "r",
        "user_id": "u",
        "business_id": business,
        "stars": 4,
        "text": "Fine",
    } | more


def test_old_yelp_schema(save, cells):
    business = {"business_id": "b", "categories": ["Bars", "Food"], "review_count": 9, "stars": 3.5}
    user = {"user_id": "u", "yelping_since": "2010-01", "friends": ["v", "w"], "elite": [2012]}
    paths = [
        save(lines(user | {"compliments": {"hot": 3}}), "user.json"),
        save(lines(business | {"attributes": {"Price Range": 2}}), "business.json"),
        save(lines(review("b", votes={"useful": 5})), "review.json"),
    ]
    expected = {
        "stars": [4],
        "votes_useful": [5],
        "business_stars": [3.5],
        "business_attributes_Price_Range": [2],
        "categories": [["Bars", "Food"]],
        "user_friends": [2],
        "user_elite": [1],
        "user_compliments_hot": [3],
    }
    assert cells(open_table(paths), list(expected)) == expected


def test_new_yelp_schema_from_a_folder(save, cells, tmp_path):
    attributes = {"Parking": "{'lot': True}", "WiFi": "u'free'", "Price": "2", "Dogs": "None"}
    businesses = lines(
        {
            "business_id": "b",
            "categories": "Food, Bars",
            "review_count": 9,
            "attributes": attributes,
        },
        {"business_id": "c", "categories": None, "review_count": 1, "attributes": None},
    )
    user = {"user_id": "u", "yelping_since": "2010", "friends": "None", "elite": "2019,20,20"}
    save(businesses, "yelp/business.json")
    save(lines(user), "yelp/user.json")
    save(lines({"business_id": "b", "date": "2020-01-01"}), "yelp/checkin.json")
    save(lines(review("b"), review("c"), review("gone")), "yelp/review.json")
    table = open_table([tmp_path / "yelp"])
    expected = {
        "business_attributes_Parking_lot": [True, None, None],
        "business_attributes_WiFi": ["free", None, None],
        "business_attributes_Price": [2, None, None],
        "user_friends": [0, 0, 0],
        "user_elite": [2, 2, 2],
    }
    with pytest.warns(KerasSamWarning, match="business_id of 1 review is not in"):
        assert cells(table, list(expected)) == expected
    examples = load_examples(table, Roles(["text"], "categories"))
    assert examples.task.names == ("Bars", "Food")
    assert examples.targets.tolist() == [[1, 1], [0, 0], [0, 0]]


AMAZON = {"reviewerID": "u", "asin": "p", "overall": 5.0}


def test_amazon_2014_with_its_products(save, cells):
    reviews = lines(AMAZON | {"reviewText": "Works", "helpful": [2, 3]})
    products = (
        "{'asin': 'p', 'price': 4.5, 'salesRank': {'Toys': 8}, 'categories': [['A', 'B, C']]}"
    )
    paths = [save(gzip.compress(reviews.encode()), "reviews.json.gz"), save(products, "meta.json")]
    expected = {
        "reviewText": ["Works"],
        "helpful_votes": [2],
        "total_votes": [3],
        "product_price": [4.5],
        "product_sales_rank": [8],
        "categories": [["A", "B, C"]],
    }
    assert cells(open_table(paths), list(expected)) == expected


def test_amazon_2018(table, cells):
    first = AMAZON | {"verified": True, "vote": "1,234", "style": {"Color:": "Red"}}
    found = table(lines(first, AMAZON | {"verified": False, "reviewText": "Ok"}), "Toys_5.json")
    expected = {"reviewText": ["", "Ok"], "vote": [1234, 0], "style_Color": ["Red", None]}
    assert cells(found, list(expected)) == expected
