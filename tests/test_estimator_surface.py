"""What `help`, a signature and an editor show."""

import ast
import inspect
import pickle
import pydoc
import re
import textwrap
import typing

import pytest

from keras_sam import DocumentClassifier, KerasSamError
from keras_sam.settings import FIELDS

PARAMETERS = inspect.signature(DocumentClassifier).parameters


def test_every_setting_is_a_keyword_argument_of_its_type():
    assert {each.kind for each in PARAMETERS.values()} == {inspect.Parameter.KEYWORD_ONLY}
    assert [name for name in FIELDS if name not in PARAMETERS] == []
    for name, setting in FIELDS.items():
        assert PARAMETERS[name].default is None
        if setting.metadata["kind"] is list:
            continue
        kinds = typing.get_args(PARAMETERS[name].annotation)
        words = [w for k in kinds if typing.get_origin(k) is typing.Literal for w in k.__args__]
        assert words == list(setting.metadata.get("choices", ())), name
        assert words or setting.metadata["kind"] in (dict, *kinds), name


def test_help_explains_every_argument():
    page = pydoc.render_doc(DocumentClassifier, renderer=pydoc.plaintext)
    top = page.partition("Method resolution order")[0]
    assert [name for name in PARAMETERS if not re.search(rf"\|\s+{name}: \S", top)] == []


def test_the_arguments_stand_in_the_source_where_an_editor_reads_them():
    [constructor] = ast.parse(textwrap.dedent(inspect.getsource(DocumentClassifier.__init__))).body
    assert [argument.arg for argument in constructor.args.kwonlyargs] == list(PARAMETERS)
    assert not constructor.decorator_list


@pytest.mark.parametrize(("typed", "meant"), [("epoch", "epochs"), ("numerics", "numeric")])
def test_a_mistyped_argument_gets_the_nearest_name(typed, meant):
    with pytest.raises(KerasSamError, match=f'Did you mean "{meant}"'):
        DocumentClassifier(**{typed: 3})


def test_a_pickle_from_before_an_option_existed_gets_its_default():
    older = DocumentClassifier(units=7)
    del older.categorical, older.seed
    expected = DocumentClassifier(units=7).get_params()
    assert pickle.loads(pickle.dumps(older)).get_params() == expected
