"""From the names in a plan to the members themselves."""

from collections.abc import Sequence
from typing import Any

from keras_sam import catalog
from keras_sam.members.columns import OtherColumns
from keras_sam.members.custom import Custom
from keras_sam.members.encoder import Encoder
from keras_sam.members.ngrams import PlainNgrams, WeighedNgrams
from keras_sam.members.numeric_paper import NumericEmbedding
from keras_sam.members.numeric_paper.selection import select_attributes
from keras_sam.members.text_sam import TextHan, TextRnn, TextSam
from keras_sam.training.data import TrainingData
from keras_sam.training.member import Member
from keras_sam.training.plan import COLUMNS, ENCODER, NGRAMS, TEXT_SAM, Plan
from keras_sam.training.stack import Stack, stack

# The zoo's models of one member, which can also be built without training.
NETWORKS: dict[str, PlainNgrams | NumericEmbedding | TextRnn | TextHan | TextSam] = {
    catalog.BASELINE: PlainNgrams(),
    "numeric_embedding": NumericEmbedding(),
    "text_rnn": TextRnn(),
    "text_han": TextHan(),
    "text_sam_ave": TextSam("average"),
    "text_sam_max": TextSam("max"),
    "text_sam_att": TextSam("attention"),
}
_OF_AUTO: dict[str, Member] = {
    NGRAMS: WeighedNgrams(),
    ENCODER: Encoder(),
    TEXT_SAM: TextSam("max"),
    COLUMNS: OtherColumns(),
}


def members_of(model: Any, plan: Plan) -> list[Member]:
    if callable(model):
        return [Custom(model)]
    return [NETWORKS.get(name) or _OF_AUTO[name] for name in plan.members]


def baseline_for(plan: Plan) -> list[Member]:
    """What `auto`'s score stands beside, where that is quick to fit."""
    return [NETWORKS[catalog.BASELINE]] if NGRAMS in plan.members and not plan.solvable_rows else []


def fit_members(data: TrainingData, members: Sequence[Member]) -> Stack:
    """On the numeric columns that help, if the settings ask to select them."""
    data, selection = select_attributes(data, members)
    found = stack(data, members)
    found.fitted[0].choices = selection | found.fitted[0].choices
    return found
